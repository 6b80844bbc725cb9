//! Holds the modules of `src/` to the table in `docs/architecture.md`.

use std::path::Path;

const LOOPS: [&str; 4] = ["intake", "encoder", "indexer", "trainer"];

/// The modules in the order of the table.
fn documented_order() -> Vec<&'static str> {
    let (_, table) = include_str!("../../docs/architecture.md").split_once("| `src/` | Job |").unwrap();
    let rows = table.lines().skip(2).take_while(|line| line.starts_with('|'));
    rows.flat_map(|row| row.split('|').nth(1).unwrap().split(',')).map(|name| name.trim().trim_matches('`')).collect()
}

/// The modules that follow `crate::` in the source, alone or in braces.
fn imports(source: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    for rest in source.split("crate::").skip(1) {
        let paths = match rest.strip_prefix('{') {
            Some(list) => Vec::from_iter(list.split('}').next().unwrap().split(',')),
            None => vec![rest],
        };
        modules.extend(
            paths.iter().filter_map(|path| path.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next()),
        );
    }
    modules
}

#[test]
fn a_module_uses_only_those_before_it_and_no_loop_uses_another() {
    let order = documented_order();
    let source_folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut violations = Vec::new();
    for file in walkdir::WalkDir::new(&source_folder).into_iter().map(|entry| entry.unwrap().into_path()) {
        let Some(path) = file.strip_prefix(&source_folder).unwrap().to_str().unwrap().strip_suffix(".rs") else {
            continue;
        };
        let module = path.split('/').next().unwrap();
        if module == "lib" || module == "main" {
            continue;
        }
        let position =
            order.iter().position(|&name| name == module).unwrap_or_else(|| panic!("{module} is not in the table"));
        for used in imports(&std::fs::read_to_string(&file).unwrap()).into_iter().filter(|&used| used != module) {
            if !order[..position].contains(&used) || (LOOPS.contains(&module) && LOOPS.contains(&used)) {
                violations.push(format!("{path} uses {used}"));
            }
        }
    }
    assert_eq!(violations, [""; 0]);
}
