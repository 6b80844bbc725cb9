//! An HTTP/1.1 load generator that costs little, since it shares the cores with the daemon.

use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub async fn open(address: &str) -> std::io::Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    /// The body of the reply, which must be a success.
    pub async fn send(&mut self, request: &str) -> Vec<u8> {
        self.0.write_all(request.as_bytes()).await.unwrap();
        let mut head = String::new();
        while self.0.read_line(&mut head).await.unwrap() > 2 {}
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).await.unwrap();
        assert!(head.starts_with("HTTP/1.1 2"), "{head}{}", String::from_utf8_lossy(&body));
        body
    }
}

pub fn get(path: &str) -> String {
    format!("GET {path} HTTP/1.1\r\nhost: localhost\r\naccept-encoding: gzip\r\n\r\n")
}

pub fn post(path: &str, body: &str) -> String {
    format!("POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub address: &'a str,
    pub connections: usize,
    pub seconds: u64,
    /// Of all connections together. Without it, each sends as fast as it is answered.
    pub per_second: Option<u32>,
}

pub struct Timings {
    pub per_second: f64,
    sorted: Vec<Duration>,
}

impl Timings {
    /// In milliseconds.
    pub fn quantile(&self, share: f64) -> f64 {
        1000.0 * self.sorted[(share * self.sorted.len() as f64) as usize].as_secs_f64()
    }
}

impl Load<'_> {
    /// `request` gets each request's number.
    pub async fn run(self, request: impl Fn(usize) -> String) -> Timings {
        let started = Instant::now();
        let client = async |first: usize| {
            let mut connection = Connection::open(self.address).await.unwrap();
            let mut times = Vec::new();
            for number in (first..).step_by(self.connections).take_while(|_| started.elapsed().as_secs() < self.seconds)
            {
                if let Some(rate) = self.per_second {
                    tokio::time::sleep_until((started + Duration::from_secs(number as u64) / rate).into()).await;
                }
                let request = request(number);
                let sent = Instant::now();
                connection.send(&request).await;
                times.push(sent.elapsed());
            }
            times
        };
        let mut sorted = futures::future::join_all((0..self.connections).map(client)).await.concat();
        sorted.sort();
        Timings { per_second: sorted.len() as f64 / started.elapsed().as_secs_f64(), sorted }
    }
}
