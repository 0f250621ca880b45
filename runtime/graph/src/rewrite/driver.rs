//! Applies the rules until none fits, looking again only near what has changed.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use opsmith_core::Result;
use opsmith_core::op::OpDef;
use opsmith_macros::pass;
use rustc_hash::{FxHashMap, FxHashSet};

use super::matcher::matches;
use super::refusal::{Judge, Refusal};
use super::replace::replace;
use super::{Rewrite, rewrites};
use crate::error;
use crate::exec::check_cancelled;
use crate::ir::{Graph, NodeId};
use crate::pass::{Changed, Config, PassContext};

/// Rules may be applied this often for each node, and `SPARE_STEPS` times beside.
const STEPS_PER_NODE: usize = 16;
const SPARE_STEPS: usize = 1000;

/// Applies the rewrites of every manifest, until none fits.
#[pass(name = "rewrite", stage = pre_placement, phase = 40)]
fn rewrite(cx: &mut PassContext) -> Result<Changed> {
    let rules = Rules::new(cx.config);
    if rules.all.is_empty() {
        return Ok(Changed::No);
    }
    let mut driver = Driver {
        judge: Judge::new(cx.graph, cx.devices, cx.invites_gpu),
        budget: STEPS_PER_NODE * cx.graph.len() + SPARE_STEPS,
        queues: Queues::default(),
        rules: &rules,
        graph: cx.graph,
        applied: Vec::new(),
        refused: BTreeMap::new(),
    };
    driver.run()?;
    let Driver { applied, refused, .. } = driver;
    applied.iter().for_each(|&rule| cx.note(format!("{}: applied", rules.all[rule].name)));
    for ((root, rule), refusal) in refused {
        if cx.graph.get(root).is_some() {
            cx.note(format!("{}: refused, as {refusal}", rules.all[rule].name));
        }
    }
    Ok((!applied.is_empty()).into())
}

/// The rules that only forward a value go from the arguments down, so that no user is moved twice. The
/// others go from the results up, so that a large pattern is seen before a small one inside it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sweep {
    Forwarding,
    Building,
}

#[derive(Default)]
struct Rules {
    all: Vec<&'static Rewrite>,
    by_root: FxHashMap<(&'static OpDef, Sweep), Vec<usize>>,
    /// The ops that some pattern has below its root.
    inner: FxHashSet<&'static OpDef>,
    /// The most calls around any other.
    depth: usize,
}

impl Rules {
    fn new(config: &Config) -> Self {
        let mut rules = Self { all: rewrites(), ..Self::default() };
        rules.all.retain(|rule| !config.turns_off(|name| rule.answers_to(name)));
        for (index, rule) in rules.all.iter().enumerate() {
            let sweep = if rule.only_forwards() { Sweep::Forwarding } else { Sweep::Building };
            rule.code.pattern.visit_calls(0, &mut |call, depth| {
                rules.depth = rules.depth.max(depth);
                if depth == 0 {
                    rules.by_root.entry((call.def(), sweep)).or_default().push(index);
                } else {
                    rules.inner.insert(call.def());
                }
            });
        }
        rules
    }

    fn rooted_at(&self, graph: &Graph, id: NodeId, sweep: Sweep) -> &[usize] {
        let op = graph.get(id).and_then(|node| node.kind().op());
        op.and_then(|op| self.by_root.get(&(op, sweep))).map_or(&[], Vec::as_slice)
    }
}

/// The nodes to look at. One may be there twice.
#[derive(Default)]
struct Queues {
    /// By node: its place in the graph's order. A new node has that of the one which it replaced.
    ranks: Vec<usize>,
    forwarding: BinaryHeap<Reverse<(usize, NodeId)>>,
    building: BinaryHeap<(usize, NodeId)>,
}

impl Queues {
    fn pop(&mut self, sweep: Sweep) -> Option<NodeId> {
        match sweep {
            Sweep::Forwarding => self.forwarding.pop().map(|Reverse((_, id))| id),
            Sweep::Building => self.building.pop().map(|(_, id)| id),
        }
    }
}

struct Driver<'a> {
    graph: &'a mut Graph,
    rules: &'a Rules,
    judge: Judge<'a>,
    queues: Queues,
    budget: usize,
    /// The rule of each step so far.
    applied: Vec<usize>,
    /// By root and rule, the last answer.
    refused: BTreeMap<(NodeId, usize), Refusal>,
}

impl Driver<'_> {
    fn run(&mut self) -> Result<()> {
        self.queues.ranks = vec![0; self.graph.id_bound()];
        for (rank, id) in self.graph.order()?.into_iter().enumerate() {
            self.queues.ranks[id.index()] = rank;
            self.enqueue(id);
        }
        loop {
            let steps = self.applied.len();
            while !(self.queues.forwarding.is_empty() && self.queues.building.is_empty()) {
                for sweep in [Sweep::Forwarding, Sweep::Building] {
                    while let Some(id) = self.queues.pop(sweep) {
                        self.visit(id, sweep)?;
                    }
                }
            }
            if self.applied.len() == steps {
                return Ok(());
            }
            // The other users of a value may have gone since.
            let shared = self.refused.extract_if(.., |_, refusal| *refusal == Refusal::Shared);
            shared
                .map(|((root, _), _)| root)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|root| self.enqueue(root));
        }
    }

    fn enqueue(&mut self, id: NodeId) {
        let entry = (self.queues.ranks[id.index()], id);
        let has_rules = |sweep| !self.rules.rooted_at(self.graph, id, sweep).is_empty();
        self.queues.forwarding.extend(has_rules(Sweep::Forwarding).then_some(Reverse(entry)));
        self.queues.building.extend(has_rules(Sweep::Building).then_some(entry));
    }

    /// Applies the first rule that may be applied.
    fn visit(&mut self, root: NodeId, sweep: Sweep) -> Result<()> {
        for &rule in self.rules.rooted_at(self.graph, root, sweep) {
            let code = &self.rules.all[rule].code;
            self.refused.remove(&(root, rule));
            let plan = matches(self.graph, code, root).iter().find_map(|found| {
                let answer = self.judge.admit(self.graph, found, &code.replacement);
                answer.map_err(|refusal| _ = self.refused.entry((root, rule)).or_insert(refusal)).ok()
            });
            let Some(plan) = plan else { continue };
            self.count(rule)?;
            let (watchers, added) = (self.watchers(root), replace(self.graph, root, &plan)?);
            self.queues.ranks.resize(self.graph.id_bound(), self.queues.ranks[root.index()]);
            watchers.into_iter().chain(added).for_each(|id| self.enqueue(id));
            break;
        }
        Ok(())
    }

    /// The nodes at which a pattern could reach down to the value of `root`.
    fn watchers(&self, root: NodeId) -> Vec<NodeId> {
        let (mut all, mut level) = (Vec::new(), vec![root]);
        for _ in 0..=self.rules.depth {
            let values = level.iter().flat_map(|&id| self.graph.outputs(id));
            level = values.flat_map(|value| self.graph.users(value)).map(|(user, _)| user).collect();
            level.sort_unstable();
            level.dedup();
            all.extend(&level);
            level.retain(|&id| self.graph[id].kind().op().is_some_and(|op| self.rules.inner.contains(op)));
        }
        all
    }

    fn count(&mut self, rule: usize) -> Result<()> {
        self.applied.push(rule);
        if self.applied.len() <= self.budget {
            return check_cancelled();
        }
        let mut last = self.applied[self.applied.len() - SPARE_STEPS / 10..].to_vec();
        last.sort_unstable();
        last.dedup();
        let rules = last.into_iter().map(|rule| self.rules.all[rule]);
        let rules: Vec<_> = rules.map(|rule| format!("`{}` ({})", rule.name, rule.source)).collect();
        Err(error!(
            Graph,
            "the rewrites have not stopped after {} steps, the last by {}; add a guard, or turn one off with `Config::without`",
            self.budget,
            rules.join(" and ")
        ))
    }
}
