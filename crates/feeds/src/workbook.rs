//! Writes each visible sheet of an `.xlsx` workbook as delimited text, which is then read as any table is.

use std::fs::File;
use std::io::{BufReader, Seek};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};

use crate::Result;
use crate::table::Dialect;
use crate::unpack::{Allowance, MAX_PARTS, Part, too_many_parts};

pub fn sheets(file: File, allowance: &mut Allowance) -> Result<Vec<Part>> {
    let mut workbook = Xlsx::new(BufReader::new(file))?;
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.visible == SheetVisible::Visible && sheet.typ == SheetType::WorkSheet);
    if sheets.len() > MAX_PARTS {
        return Err(too_many_parts());
    }
    let mut parts = Vec::new();
    for sheet in sheets {
        let text = write_sheet(&mut workbook, &sheet.name, allowance)?;
        parts.push(Part { name: format!("sheet {}", sheet.name), bytes: Box::new(text), is_sheet: true });
    }
    Ok(parts)
}

/// Empty rows are written too, so that a row keeps its number.
fn write_sheet(workbook: &mut Xlsx<BufReader<File>>, name: &str, allowance: &mut Allowance) -> Result<File> {
    let mut writer = Dialect::SHEET.writer(tempfile::tempfile()?);
    let mut cells = workbook.worksheet_cells_reader(name)?;
    let mut row = Vec::new();
    let mut row_number = 0;
    while let Some(cell) = cells.next_cell()? {
        let text = text(cell.get_value());
        if text.is_empty() {
            continue;
        }
        let (number, column) = cell.get_position();
        let gaps =
            u64::from(number.saturating_sub(row_number)) * 3 + (column as usize).saturating_sub(row.len()) as u64;
        allowance.spend(gaps + text.len() as u64)?;
        while row_number < number {
            writer.write_record(row.drain(..))?;
            row_number += 1;
        }
        row.resize(row.len().max(column as usize + 1), String::new());
        row[column as usize] = text;
    }
    writer.write_record(row)?;
    let mut file = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
    file.rewind()?;
    Ok(file)
}

fn text(value: &DataRef) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::SharedString(text) => text.trim().to_owned(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.trim().to_owned(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) if number.fract() == 0.0 => number.to_string(),
        // A spreadsheet shows 15 digits, so that 79.90000000000001 is 79.9.
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        DataRef::Bool(flag) => flag.to_string(),
        DataRef::DateTime(time) => {
            let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
        DataRef::Error(error) => error.to_string(),
    }
}
