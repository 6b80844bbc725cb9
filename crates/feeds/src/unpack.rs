//! Takes the files out of gzip, bzip2 and zip, and the sheets out of a workbook.
//!
//! All is unpacked before any of it is read, so that a damaged archive changes nothing.

use std::fs::File;
use std::io::{self, BufWriter, Cursor, Read, Seek, Write};

use bzip2::read::MultiBzDecoder;
use flate2::read::MultiGzDecoder;
use zip::ZipArchive;

use crate::{Error, Result, workbook};

/// For all that one file holds.
pub const MAX_UNPACKED_BYTES: u64 = 2 << 30;
pub const MAX_PARTS: usize = 100;
/// As for a workbook in a zip that was packed again to be sent.
const MAX_DEPTH: usize = 3;

/// A file that is not packed.
pub struct Part {
    /// Its name in the archive or the workbook. Empty if there is none.
    pub name: String,
    pub bytes: Box<dyn Read + Send>,
    pub is_sheet: bool,
}

/// Counts what has been unpacked against the limit.
pub struct Allowance(u64);

pub fn parts(file: File) -> Result<Vec<Part>> {
    let whole = Part { name: String::new(), bytes: Box::new(file), is_sheet: false };
    unpack(whole, &mut Allowance(MAX_UNPACKED_BYTES), 0)
}

fn unpack(Part { name, mut bytes, .. }: Part, allowance: &mut Allowance, depth: usize) -> Result<Vec<Part>> {
    let mut start = Vec::new();
    bytes.by_ref().take(512).read_to_end(&mut start).map_err(Error::Unreadable)?;
    let bytes = Cursor::new(start.clone()).chain(bytes);
    let inner = match start.as_slice() {
        _ if depth > MAX_DEPTH => return Err(Error::invalid("it is packed too many times over: unpack it")),
        [0x1f, 0x8b, ..] => vec![allowance.spool(name, MultiGzDecoder::new(bytes))?],
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => vec![allowance.spool(name, MultiBzDecoder::new(bytes))?],
        [b'P', b'K', 3, 4, ..] => {
            let mut file = Allowance(MAX_UNPACKED_BYTES).temporary_file(bytes)?;
            let mut archive = ZipArchive::new(&mut file).map_err(|error| Error::Packing(error.into()))?;
            if archive.index_for_name("xl/workbook.xml").is_some() {
                check_size(&mut archive)?;
                return workbook::sheets(file, allowance);
            }
            members(&mut archive, allowance)?
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            return Err(Error::invalid("this is an .xls file, or has a password: save it as a plain .xlsx or as CSV"));
        }
        _ if start.get(257..262) == Some(b"ustar") => return Err(Error::invalid("this is a tar archive: unpack it")),
        _ => return Ok(vec![Part { name, bytes: Box::new(bytes), is_sheet: false }]),
    };
    let mut parts = Vec::new();
    for part in inner {
        parts.extend(unpack(part, allowance, depth + 1)?);
        if parts.len() > MAX_PARTS {
            return Err(too_many_parts());
        }
    }
    Ok(parts)
}

pub fn too_many_parts() -> Error {
    Error::Invalid(format!("it holds more than {MAX_PARTS} files or sheets"))
}

fn too_large() -> Error {
    Error::Invalid(format!("unpacked, it is over the limit of {} GiB", MAX_UNPACKED_BYTES >> 30))
}

fn members(archive: &mut ZipArchive<&mut File>, allowance: &mut Allowance) -> Result<Vec<Part>> {
    if ["mimetype", "xl/workbook.bin", "Index/Document.iwa"].iter().any(|name| archive.index_for_name(name).is_some()) {
        return Err(Error::invalid("this kind of workbook cannot be read: save it as .xlsx or as CSV"));
    }
    if archive.decompressed_size().is_some_and(|size| size > MAX_UNPACKED_BYTES.into()) {
        return Err(too_large());
    }
    let mut parts = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(|error| Error::Packing(error.into()))?;
        let name = String::from_utf8_lossy(member.name_raw()).into_owned();
        // macOS adds such files to an archive.
        let is_hidden = name.split('/').any(|part| part == "__MACOSX" || part == ".DS_Store");
        if !member.is_dir() && !is_hidden {
            parts.push(allowance.spool(name, member)?);
        }
        if parts.len() > MAX_PARTS {
            return Err(too_many_parts());
        }
    }
    Ok(parts)
}

/// The workbook's reader has no limit of its own, and the sizes that an archive declares may be false.
fn check_size(archive: &mut ZipArchive<&mut File>) -> Result<()> {
    let mut allowance = Allowance(MAX_UNPACKED_BYTES);
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(|error| Error::Packing(error.into()))?;
        allowance.copy(member, &mut io::sink())?;
    }
    Ok(())
}

impl Allowance {
    pub fn spend(&mut self, bytes: u64) -> Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    fn copy(&mut self, from: impl Read, to: &mut impl Write) -> Result<()> {
        let copied = io::copy(&mut from.take(self.0 + 1), to).map_err(|error| match error.raw_os_error() {
            Some(_) => Error::Io(error),
            None => Error::Packing(error.into()),
        })?;
        self.spend(copied)
    }

    fn temporary_file(&mut self, bytes: impl Read) -> Result<File> {
        let mut writer = BufWriter::with_capacity(1 << 16, tempfile::tempfile()?);
        self.copy(bytes, &mut writer)?;
        let mut file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.rewind()?;
        Ok(file)
    }

    fn spool(&mut self, name: String, bytes: impl Read) -> Result<Part> {
        Ok(Part { name, bytes: Box::new(self.temporary_file(bytes)?), is_sheet: false })
    }
}

#[cfg(test)]
mod tests {
    use flate2::read::GzEncoder;

    use super::*;

    #[test]
    fn unpacking_stops_at_the_limit() {
        let endless = GzEncoder::new(io::repeat(b'a'), flate2::Compression::fast());
        let packed = Part { name: String::new(), bytes: Box::new(endless), is_sheet: false };
        let error = unpack(packed, &mut Allowance(1 << 20), 0).err().unwrap();
        assert!(error.to_string().contains("over the limit"), "{error}");
    }
}
