//! Arithmetic on single vectors.

pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    sum_of(a, b, |a, b| a * b)
}

pub fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    sum_of(a, b, |a, b| (a - b) * (a - b))
}

/// Scales it to unit length. Zeros stay zeros.
pub fn normalise(vector: &mut [f32]) {
    let scale = dot(vector, vector).sqrt().max(1e-12).recip();
    vector.iter_mut().for_each(|value| *value *= scale);
}

pub fn normalised(mut vector: Vec<f32>) -> Vec<f32> {
    normalise(&mut vector);
    vector
}

/// Sums in eight lanes, which the compiler can keep in vector registers.
fn sum_of(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let (a_lanes, a_rest) = a.as_chunks::<8>();
    let (b_lanes, b_rest) = b.as_chunks::<8>();
    let add = |sums: [f32; 8], (a, b): (&[f32; 8], &[f32; 8])| std::array::from_fn(|at| sums[at] + term(a[at], b[at]));
    let sums = a_lanes.iter().zip(b_lanes).fold([0.0; 8], add);
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(&a, &b)| term(a, b))).sum()
}
