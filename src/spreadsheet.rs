//! Keeps the shop's text from being run by a spreadsheet.

/// A spreadsheet runs a cell that begins like a formula, unless an apostrophe comes first. One that splits
/// at semicolons would see a new cell after each.
pub fn escape_formulas(cell: &str) -> String {
    let escape = |part: &str| {
        let is_formula = part.trim_start_matches([' ', '"']).starts_with(['=', '+', '-', '@']);
        if is_formula { format!("'{part}") } else { part.to_owned() }
    };
    Vec::from_iter(cell.split(';').map(escape)).join(";")
}
