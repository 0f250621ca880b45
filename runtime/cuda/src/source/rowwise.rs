//! A rowwise kernel: the body is cut at each reduction into loops, which the threads of a row share.

use std::collections::{BTreeMap, HashMap};

use opsmith_core::ssa::Primitive as P;

use super::body::{Body, Id, Node, Operand, Step};
use super::code::{Code, put};
use super::expression::variables;
use super::module::{Module, header};
use super::{ROW_ELEMENTS, ROW_THREADS};

/// Where a loop finds the elements of a row.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// In registers, with all that earlier loops computed. Memory is read once.
    Cached,
    /// In memory, a pack at a time.
    Streamed,
    /// In memory, wherever halves and pairs lead.
    Shifted,
}

/// One walk along a row, for reductions that do not depend on each other, or for outputs.
#[derive(Default)]
struct Loop {
    folds: Vec<Id>,
    /// Indices of results.
    outputs: Vec<usize>,
}

/// What does not depend on the mode.
struct Schedule<'a> {
    body: &'a Body,
    /// For each node that is a row, its length in C.
    lengths: Vec<Option<String>>,
    /// For each node, the longest chain of reductions that it waits for.
    depths: Vec<usize>,
    live: Vec<Id>,
    /// By depth, then by length.
    loops: BTreeMap<(usize, String), Loop>,
}

fn fold_of(step: &Step) -> Option<&'static str> {
    match step {
        Step::Apply(P::Sum, _) => Some("Sum"),
        Step::Apply(P::Max, _) => Some("Max"),
        Step::Apply(P::Min, _) => Some("Min"),
        _ => None,
    }
}

impl Body {
    /// The elements of a pack of a row.
    pub fn row_width(&self) -> usize {
        if self.shifts { 1 } else { self.width() }
    }

    /// Its entries are for rows of any length, and unless it shifts, for rows that fit in registers.
    pub fn rowwise(&self) -> Module {
        let (schedule, mut code) = (Schedule::new(self), Code::default());
        put!(code, "constexpr int WIDTH = {};", self.row_width());
        if self.shifts {
            Writer::new(&schedule, &mut code, Mode::Shifted).entry("streamed");
        } else {
            put!(code, "constexpr int CHUNKS = {};", ROW_ELEMENTS / self.width());
            Writer::new(&schedule, &mut code, Mode::Streamed).entry("streamed");
            Writer::new(&schedule, &mut code, Mode::Cached).entry("cached");
        }
        Module::new(
            self.name.clone(),
            &self.title,
            &[header::PACKS, header::FOLDS, header::ROWWISE],
            &code.text,
        )
    }
}

impl<'a> Schedule<'a> {
    fn new(body: &'a Body) -> Self {
        let (mut lengths, mut depths) = (Vec::<Option<String>>::new(), Vec::<usize>::new());
        for node in &body.nodes {
            let longest = |ids: &[Id]| ids.iter().find_map(|&id| lengths[id].clone());
            let length = match &node.step {
                Step::Input { operand, is_row: true } => Some(format!("row.len({operand})")),
                Step::Apply(P::Sum | P::Max | P::Min | P::Len, _) => None,
                Step::Apply(P::FirstHalf | P::SecondHalf | P::Evens | P::Odds, rows) => {
                    longest(rows).map(|whole| format!("{whole} / 2"))
                }
                Step::Apply(P::FromHalves | P::FromPairs, rows) => {
                    longest(rows).map(|half| format!("{half} * 2"))
                }
                Step::Apply(_, operands) => longest(operands),
                Step::Stored { like, .. } => longest(&[*like]),
                _ => None,
            };
            let waits_for = node.step.operands().iter().map(|&id| depths[id]).max().unwrap_or(0);
            depths.push(waits_for + usize::from(fold_of(&node.step).is_some()));
            lengths.push(length);
        }
        let (live, mut loops) = (body.needed(&body.results, |_| false), BTreeMap::<_, Loop>::new());
        for &id in live.iter().filter(|&&id| fold_of(&body.nodes[id].step).is_some()) {
            let length = lengths[body.nodes[id].step.operands()[0]].clone().expect("a reduction takes a row");
            loops.entry((depths[id] - 1, length)).or_default().folds.push(id);
        }
        // Outputs are written last, since one may be where an input was.
        let last = live.iter().map(|&id| depths[id]).max().unwrap_or(0);
        for (index, &result) in body.results.iter().enumerate() {
            if let Some(length) = lengths[result].clone() {
                loops.entry((last, length)).or_default().outputs.push(index);
            }
        }
        Self { body, lengths, depths, live, loops }
    }

    /// The rows that a loop folds or writes.
    fn roots(&self, walk: &Loop) -> Vec<Id> {
        let folded = walk.folds.iter().map(|&fold| self.body.nodes[fold].step.operands()[0]);
        folded.chain(walk.outputs.iter().map(|&output| self.body.results[output])).collect()
    }

    /// The rows that a loop needs, without looking behind those that are `known`.
    fn rows(&self, walk: &Loop, known: impl Fn(Id) -> bool) -> Vec<Id> {
        let needed = self.body.needed(&self.roots(walk), |id| self.lengths[id].is_none() || known(id));
        needed.into_iter().filter(|&id| self.lengths[id].is_some()).collect()
    }

    /// The rows that one loop computes and a later one reads.
    fn reused(&self) -> Vec<Id> {
        let (mut computed, mut reused) = (Vec::new(), Vec::new());
        for walk in self.loops.values() {
            let rows = self.rows(walk, |id| computed.contains(&id));
            reused.extend(rows.iter().filter(|id| computed.contains(*id)));
            computed.extend(rows);
        }
        reused.retain(|&id: &Id| !matches!(self.body.nodes[id].step, Step::Input { .. }));
        reused
    }
}

/// Writes one entry.
struct Writer<'a> {
    schedule: &'a Schedule<'a>,
    body: &'a Body,
    code: &'a mut Code,
    mode: Mode,
    /// The rows that stay in registers for later loops, and those of them, and of the inputs, that are there now.
    reused: Vec<Id>,
    held: Vec<Id>,
    /// In the current loop: the variable of each row at each position, and the positions so far.
    variables: HashMap<(Id, usize), String>,
    positions: Vec<String>,
}

impl<'a> Writer<'a> {
    fn new(schedule: &'a Schedule<'a>, code: &'a mut Code, mode: Mode) -> Self {
        let reused = if mode == Mode::Cached { schedule.reused() } else { Vec::new() };
        let (held, variables, positions) = Default::default();
        Self { schedule, body: schedule.body, code, mode, reused, held, variables, positions }
    }

    fn entry(&mut self, suffix: &str) {
        let (schedule, body, count) = (self.schedule, self.body, self.body.operands.len());
        let parameters =
            [vec![format!("const __grid_constant__ Rows<{count}> rows")], body.parameters()].concat();
        self.code.entry(&format!("{}_{suffix}", body.name), ROW_THREADS, &parameters);
        put!(self.code, "const Row<WIDTH, {count}> row(rows);");
        for depth in 0..=schedule.live.iter().map(|&id| schedule.depths[id]).max().unwrap_or(0) {
            let is_due = |id: &&Id| schedule.depths[**id] == depth && schedule.lengths[**id].is_none();
            schedule.live.iter().filter(is_due).for_each(|&id| self.per_row(id));
            for ((_, length), walk) in schedule.loops.iter().filter(|(key, _)| key.0 == depth) {
                self.walk(walk, length);
            }
        }
        for (index, &result) in
            body.results.iter().enumerate().filter(|(_, id)| schedule.lengths[**id].is_none())
        {
            let (operand, Operand { name, dtype }) = self.output(index);
            put!(self.code, "row.set({operand}, {name}, cast<{dtype}>(v{result}));");
        }
        self.code.line("}");
    }

    fn output(&self, index: usize) -> (usize, &'a Operand) {
        (self.body.inputs() + index, &self.body.operands[self.body.inputs() + index])
    }

    /// Declares a value of which a row has one.
    fn per_row(&mut self, id: Id) {
        let (step, dtype) = (&self.body.nodes[id].step, self.body.nodes[id].dtype);
        let value = match step {
            Step::Input { operand, .. } => {
                format!("widen(row.get({operand}, {}, 0))", self.body.operands[*operand].name)
            }
            Step::Apply(P::Len, row) => self.length(row[0]).to_owned(),
            _ if let Some(fold) = fold_of(step) => {
                format!("fold_threads({fold}<{dtype}>(), v{id}_own.total())")
            }
            _ => self.body.expression(id, &variables(step.operands())),
        };
        put!(self.code, "const {dtype} v{id} = {value};");
    }

    fn length(&self, row: Id) -> &'a str {
        self.schedule.lengths[row].as_deref().expect("the value is a row")
    }

    fn walk(&mut self, walk: &Loop, length: &str) {
        let body = self.body;
        let fresh: Vec<_> = self.schedule.rows(walk, |id| self.held.contains(&id));
        let fresh: Vec<_> = fresh.into_iter().filter(|id| !self.held.contains(id)).collect();
        let fold =
            |id: Id| format!("{}<{}>", fold_of(&body.nodes[id].step).unwrap_or(""), body.nodes[id].dtype);
        self.code.line("");
        for &id in &walk.folds {
            // Only a long sum of floats loses by being added up in order.
            let Node { step, dtype } = &body.nodes[id];
            let is_plain =
                self.mode == Mode::Cached || !(dtype.is_float() && matches!(step, Step::Apply(P::Sum, _)));
            put!(self.code, "Cascade<{}{}> v{id}_own;", fold(id), if is_plain { ", 1" } else { "" });
        }
        self.open(&fresh, length);
        walk.folds
            .iter()
            .for_each(|&id| put!(self.code, "{} v{id}_part = {}().start();", body.nodes[id].dtype, fold(id)));
        for (_, Operand { name, dtype }) in
            walk.outputs.iter().map(|&index| self.output(index)).collect::<Vec<_>>()
        {
            put!(self.code, "Pack<{dtype}, WIDTH> {name}_pack;");
        }
        self.code.unrolled("lane", "WIDTH");
        (self.variables, self.positions) = (HashMap::new(), vec!["(row.first(chunk) + lane)".to_owned()]);
        for &id in &walk.folds {
            let value = self.element(body.nodes[id].step.operands()[0], 0);
            put!(self.code, "if (lane < count) v{id}_part = {}().combine(v{id}_part, {value});", fold(id));
        }
        for &index in &walk.outputs {
            let (value, (_, Operand { name, dtype })) =
                (self.element(body.results[index], 0), self.output(index));
            put!(self.code, "{name}_pack.at[lane] = cast<{dtype}>({value});");
        }
        let kept: Vec<_> = fresh.into_iter().filter(|id| self.reused.contains(id)).collect();
        kept.iter().for_each(|id| put!(self.code, "v{id}_kept[chunk][lane] = v{id};"));
        self.held.extend(kept);
        self.code.line("}");
        walk.folds.iter().for_each(|id| put!(self.code, "v{id}_own.add(v{id}_part);"));
        for &index in &walk.outputs {
            let (operand, Operand { name, .. }) = self.output(index);
            put!(self.code, "row.store({operand}, {name}, chunk, {name}_pack);");
        }
        self.code.line("}");
    }

    /// Opens the loop over chunks, with the packs of the inputs that it reads.
    fn open(&mut self, fresh: &[Id], length: &str) {
        let body = self.body;
        let inputs = fresh.iter().filter_map(|&id| match body.nodes[id].step {
            Step::Input { operand, .. } => Some((id, operand, &body.operands[operand])),
            _ => None,
        });
        if self.mode == Mode::Cached {
            for (id, operand, Operand { name, dtype }) in inputs.clone() {
                put!(self.code, "Pack<{dtype}, WIDTH> {name}_packs[CHUNKS];");
                put!(self.code, "row.load_all({operand}, {name}, {name}_packs);");
                self.held.push(id);
            }
            for &id in fresh.iter().filter(|id| self.reused.contains(id)) {
                put!(self.code, "{} v{id}_kept[CHUNKS][WIDTH];", body.nodes[id].dtype);
            }
            self.code.unrolled("chunk", "CHUNKS");
        } else {
            self.code.line("#pragma unroll 1");
            self.code.line("for (i64 chunk = 0;; chunk++) {");
        }
        put!(self.code, "const int count = row.count(chunk, {length});");
        self.code.line("if (count == 0) break;");
        for (_, operand, Operand { name, .. }) in inputs.filter(|_| self.mode == Mode::Streamed) {
            put!(self.code, "const auto {name}_pack = row.load({operand}, {name}, chunk);");
        }
    }

    /// The number of a position. Each but the first gets a variable, so that none spells out those before it.
    fn position(&mut self, expression: String) -> usize {
        self.positions.iter().position(|known| *known == expression).unwrap_or_else(|| {
            put!(self.code, "const i64 at{} = {expression};", self.positions.len());
            self.positions.push(expression);
            self.positions.len() - 1
        })
    }

    /// The variable that holds a value at a position of its row. It is declared if need be.
    fn element(&mut self, id: Id, position: usize) -> String {
        if self.schedule.lengths[id].is_none() {
            return format!("v{id}");
        } else if let Some(variable) = self.variables.get(&(id, position)) {
            return variable.clone();
        }
        let node = &self.body.nodes[id];
        let at = if position == 0 { self.positions[0].clone() } else { format!("at{position}") };
        let lengths = &self.schedule.lengths;
        let length = |row: Id| lengths[row].as_deref().unwrap_or_default();
        let mut moved = |row: Id, to: String| {
            let to = self.position(to);
            self.element(row, to)
        };
        let value = match &node.step {
            Step::Apply(P::Position, _) => at,
            Step::Apply(P::FirstHalf, whole) => self.element(whole[0], position),
            Step::Apply(P::SecondHalf, whole) => moved(whole[0], format!("{at} + {}", length(id))),
            Step::Apply(P::Evens, whole) => moved(whole[0], format!("{at} * 2")),
            Step::Apply(P::Odds, whole) => moved(whole[0], format!("{at} * 2 + 1")),
            // Both halves are computed, which shares their loads and keeps the threads of a warp together.
            Step::Apply(join @ (P::FromHalves | P::FromPairs), halves) => {
                let half = length(halves[0]);
                let (is_first, to) = match join {
                    P::FromHalves => {
                        (format!("{at} < {half}"), format!("{at} - ({at} < {half} ? 0 : {half})"))
                    }
                    _ => (format!("{at} % 2 == 0"), format!("{at} / 2")),
                };
                format!("{is_first} ? {} : {}", moved(halves[0], to.clone()), moved(halves[1], to))
            }
            Step::Input { operand, .. } => match (self.mode, &self.body.operands[*operand].name) {
                (Mode::Cached, name) => format!("widen({name}_packs[chunk].at[lane])"),
                (Mode::Streamed, name) => format!("widen({name}_pack.at[lane])"),
                (Mode::Shifted, name) => format!("widen(row.get({operand}, {name}, {at}))"),
            },
            _ if self.held.contains(&id) => format!("v{id}_kept[chunk][lane]"),
            step => {
                let operands: Vec<_> = step.operands().iter().map(|&id| self.element(id, position)).collect();
                self.body.expression(id, &operands)
            }
        };
        let variable = if position == 0 { format!("v{id}") } else { format!("v{id}_at{position}") };
        put!(self.code, "const {} {variable} = {value};", node.dtype);
        self.variables.insert((id, position), variable.clone());
        variable
    }
}
