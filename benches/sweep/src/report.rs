//! The rows as CSV, and their summary as Markdown.

use std::collections::{BTreeMap, BTreeSet};

use crate::peer::Title;

/// The least ratio that the target allows.
pub const FLOOR: f64 = 0.7;

/// The geometric mean is over cases of this many elements and more.
const LARGE: usize = 1 << 16;

pub struct Row {
    pub title: Title,
    pub interface: &'static str,
    /// Those of its largest input or result.
    pub elements: usize,
    pub ours: f64,
    pub theirs: f64,
}

impl Row {
    fn ratio(&self) -> f64 {
        self.theirs / self.ours
    }
}

pub fn csv(rows: &[Row]) -> String {
    let lines = rows.iter().map(|row| {
        let Row { title: Title { name, group, op, dtype }, interface, elements, .. } = row;
        let (ours, theirs, ratio) = (row.ours * 1e6, row.theirs * 1e6, row.ratio());
        format!("{interface},{group},{op},{dtype},{name},{elements},{ours:.3},{theirs:.3},{ratio:.3}\n")
    });
    "interface,group,op,dtype,case,elements,opsmith_us,pytorch_us,ratio\n".to_owned()
        + &lines.collect::<String>()
}

fn grouped<'a, K: Ord>(
    rows: impl IntoIterator<Item = &'a Row>,
    key: impl Fn(&'a Row) -> K,
) -> BTreeMap<K, Vec<&'a Row>> {
    let mut groups = BTreeMap::<K, Vec<_>>::new();
    rows.into_iter().for_each(|row| groups.entry(key(row)).or_default().push(row));
    groups
}

fn worst<'a>(rows: &[&'a Row]) -> &'a Row {
    rows.iter().min_by(|a, b| a.ratio().total_cmp(&b.ratio())).expect("no group is empty")
}

fn print_group(interface: &str, group: &str, rows: &[&Row]) {
    let logs: Vec<_> = rows.iter().filter(|row| row.elements >= LARGE).map(|row| row.ratio().ln()).collect();
    let mean = match logs.len() {
        0 => String::new(),
        count => format!("{:.2}x", (logs.iter().sum::<f64>() / count as f64).exp()),
    };
    let losses = rows.iter().filter(|row| row.ratio() < FLOOR).count();
    println!("| {interface} | {group} | {} | {mean} | {:.2}x | {losses} |", rows.len(), worst(rows).ratio());
}

pub fn print_summary(rows: &[Row]) {
    println!("| interface | ops | cases | geometric mean, 2^16 and up | worst | under {FLOOR}x |");
    println!("|---|---|--:|--:|--:|--:|");
    for (interface, rows) in grouped(rows, |row| row.interface) {
        for (group, rows) in grouped(rows.iter().copied(), |row| &row.title.group) {
            print_group(interface, group, &rows);
        }
        print_group(interface, "**all**", &rows);
    }
    let losses = grouped(rows.iter().filter(|row| row.ratio() < FLOOR), |row| &row.title.op);
    if !losses.is_empty() {
        println!("\n| op under {FLOOR}x | cases | dtypes | worst | in |\n|---|--:|---|--:|---|");
    }
    for (op, rows) in losses {
        let cases = grouped(rows.iter().copied(), |row| &row.title.name).len();
        let dtypes = Vec::from_iter(BTreeSet::from_iter(rows.iter().map(|row| row.title.dtype.as_str())));
        let worst = worst(&rows);
        let (ratio, interface, name) = (worst.ratio(), worst.interface, &worst.title.name);
        println!("| {op} | {cases} | {} | {ratio:.2}x | {interface}: {name} |", dtypes.join(" "));
    }
}
