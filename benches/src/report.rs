//! Joins the sections' tables into a page, and draws the chart and the README's table from them.

use std::fmt::Write;
use std::fs;

use peers::Result;

use crate::in_checkout;

const THREADS: [(usize, &str); 2] = [(1, "One thread"), (2, "Two threads")];

const SECTIONS: [(&str, &str); 6] = [
    ("models", "Models"),
    ("ops", "Ops"),
    ("sweep", "Every op beside PyTorch"),
    ("service", "In service"),
    ("functions", "Traced functions beside eager calls"),
    ("fallback", "The fallback"),
];

/// The ops in the README's table. It has every model that has a target.
const HEADLINES: [&str; 4] =
    ["add, 8", "user's mish, 1024x1024", "user's swiglu, 1024x1024", "user's rms_norm, 1024x1024"];

const README_MARKS: [&str; 2] = ["<!-- benches/run writes this table -->\n", "<!-- up to here -->"];

fn read(name: &str) -> Result<String> {
    let path = in_checkout("target/figures").join(name);
    Ok(fs::read_to_string(&path)
        .map_err(|cause| format!("cannot read {path:?}: {cause}; run that section"))?)
}

/// A row that has a target, at one thread count.
struct Figure {
    name: String,
    time: String,
    ratio: f64,
    peer: String,
    limit: String,
    peak: String,
}

fn figures(section: &str, threads: usize) -> Result<Vec<Figure>> {
    let figure = |line: &str| {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [_, name, time, .., against, limit, peaks, target, _] = cells[..] else { return None };
        let (ratio, peer) = against.split_once("x ").filter(|_| !target.is_empty())?;
        let [name, time, peer, limit, peak] =
            [name, time, peer, limit, peaks.split(',').next()?].map(str::to_owned);
        Some(Figure { name, time, ratio: ratio.parse().ok()?, peer, limit, peak })
    };
    Ok(read(&format!("{section}-{threads}.md"))?.lines().filter_map(figure).collect())
}

pub fn write() -> Result<()> {
    let mut page = format!(
        "# Figures\n\n`benches/run` writes this page. [Performance](performance.md) has the method, and explains the misses.\n\n\
         {}\n![How many times as fast as the best peer opsmith is](speed.svg)\n",
        read("machine.md")?
    );
    for (section, title) in SECTIONS {
        write!(page, "\n## {title}\n")?;
        for (threads, heading) in THREADS {
            write!(page, "\n### {heading}\n\n{}\n", read(&format!("{section}-{threads}.md"))?.trim())?;
        }
    }
    write!(page, "\n## Build\n\n{}", read("build.md")?)?;
    fs::write(in_checkout("docs/figures.md"), page)?;

    let pairs =
        |section| Ok(figures(section, 1)?.into_iter().zip(figures(section, 2)?).map(Into::into).collect());
    let [models, ops]: [Result<Vec<[Figure; 2]>>; 2] = ["models", "ops"].map(pairs);
    let (models, ops) = (models?, ops?);
    fs::write(in_checkout("docs/speed.svg"), chart(&models.iter().chain(&ops).collect::<Vec<_>>())?)?;
    write_readme(models.iter().chain(ops.iter().filter(|[one, _]| HEADLINES.contains(&&*one.name))))
}

fn write_readme<'a>(rows: impl Iterator<Item = &'a [Figure; 2]>) -> Result<()> {
    let mut table =
        "| work | one thread | against the best peer | with two threads | of the limit | peak memory |\n\
                     |---|--:|--:|--:|--:|--:|\n"
            .to_owned();
    for [Figure { name, time, ratio, peer, limit, peak }, two] in rows {
        writeln!(
            table,
            "| {name} | {time} | {ratio:.2}x {peer} | {:.2}x {} | {limit} | {peak} |",
            two.ratio, two.peer
        )?;
    }
    let (path, [open, close]) = (in_checkout("README.md"), README_MARKS);
    let readme = fs::read_to_string(&path)?;
    let (before, rest) = readme.split_once(open).ok_or("the README has lost its marks")?;
    let (_, after) = rest.split_once(close).ok_or("the README has lost its marks")?;
    Ok(fs::write(path, format!("{before}{open}\n{table}\n{close}{after}"))?)
}

/// Two bars for each row, from 1x on a logarithmic scale.
fn chart(rows: &[&[Figure; 2]]) -> Result<String> {
    const ROW: usize = 26;
    const TOP: usize = 56;
    const COLOURS: [[&str; 2]; 2] = [["#1f6fb2", "#8fbbe0"], ["#c2452d", "#e8a598"]];
    let (x, bottom) = (|ratio: f64| 470.0 + 100.0 * ratio.clamp(0.35, 10.0).log2(), TOP + ROW * rows.len());
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 900 {}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='450' y='20' text-anchor='middle' font-size='14'>The best peer's time over opsmith's, \
         with one thread (dark) and with two (light)</text>\n",
        bottom + 10
    );
    for ratio in [0.5, 1.0, 2.0, 4.0, 8.0] {
        let (x, colour) = (x(ratio), if ratio == 1.0 { "#444" } else { "#ddd" });
        writeln!(svg, "<path d='M{x} {TOP}V{bottom}' stroke='{colour}'/>")?;
        writeln!(svg, "<text x='{x}' y='{}' text-anchor='middle'>{ratio}x</text>", TOP - 8)?;
    }
    for (index, row) in rows.iter().enumerate() {
        let top = TOP + ROW * index;
        writeln!(svg, "<text x='305' y='{}' text-anchor='end'>{}</text>", top + 16, row[0].name)?;
        for (bar, Figure { ratio, peer, .. }) in row.iter().enumerate() {
            let (y, end, colour) = (top + 7 + 11 * bar, x(*ratio), COLOURS[usize::from(*ratio < 1.0)][bar]);
            writeln!(svg, "<path d='M{} {y}H{end:.1}' stroke='{colour}' stroke-width='10'/>", x(1.0))?;
            let left = end.max(x(1.0)) + 4.0;
            writeln!(svg, "<text x='{left:.1}' y='{}' font-size='10'>{ratio:.2}x {peer}</text>", y + 4)?;
        }
    }
    Ok(svg + "</svg>\n")
}
