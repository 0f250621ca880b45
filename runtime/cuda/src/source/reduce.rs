//! A reduction: its stages become the methods of a struct, which the loops of `reduce.cuh` call.

use opsmith_core::ssa::{self, Program};

use super::THREADS;
use super::body::{Body, Id, Step};
use super::code::{Code, put};
use super::expression::variables;
use super::module::{Module, header};

impl Body {
    /// The elements of a pack of a reduction's input. Across rows each lane has a state, so there are at most 8.
    pub fn reduce_width(&self) -> usize {
        (super::PACK_BYTES / self.operands[0].dtype.size()).min(8)
    }

    /// Whether the result can depend on the order of the elements.
    pub fn uses_index(&self, fold: &ssa::Fold) -> bool {
        let is_index = |id: Id| matches!(&self.nodes[id].step, Step::Named(name) if name == "index");
        self.needed(&ids(&fold.each), |_| false).into_iter().any(is_index)
    }

    /// Its entries fold along the nearest elements, across them, and over the states of an earlier pass.
    pub fn reduce(&self, program: &Program, fold: &ssa::Fold) -> Module {
        let (mut code, [input, output]) = (Code::default(), [0, 1].map(|index| self.operands[index].dtype));
        code.line("struct Op {");
        self.uniform_parameters().for_each(|uniform| put!(code, "{uniform};"));
        code.line("struct State {");
        for (part, id) in fold.start.iter().enumerate() {
            put!(code, "{} part{part};", program.nodes[id.index()].dtype);
        }
        code.line("};");
        let each = format!("State each({} element, [[maybe_unused]] i64 index)", input.compute());
        let finish = format!("{} finish(State state, [[maybe_unused]] i64 count)", output.compute());
        for (head, results) in [
            ("State start()", ids(&fold.start)),
            (&each, ids(&fold.each)),
            ("State combine(State state, State other)", ids(&fold.combine)),
            (&finish, self.results.clone()),
        ] {
            code.line("");
            put!(code, "DEVICE {head} const {{");
            self.declare(&mut code, &results, |_| "element".to_owned());
            match &variables(&results)[..] {
                [result] if !head.starts_with("State") => put!(code, "return {result};"),
                parts => put!(code, "return {{{}}};", parts.join(", ")),
            }
            code.line("}");
        }
        code.line("};");

        let uniforms: Vec<_> = self.uniforms.iter().map(|uniform| &uniform.name[..]).collect();
        let width = self.reduce_width();
        for (suffix, element, function) in [
            ("along", input.name(), format!("fold_along<{width}>")),
            ("across", input.name(), format!("fold_across<{width}, {THREADS}>")),
            ("merge", "Op::State", "fold_along<1>".to_owned()),
        ] {
            let tensors = format!("{element}* input, Op::State* states, {output}* output");
            let mut parameters = vec!["const __grid_constant__ Pass pass".to_owned(), tensors];
            parameters.extend(self.uniform_parameters());
            code.entry(&format!("{}_{suffix}", self.name), THREADS, &parameters);
            put!(code, "{function}(Op{{{}}}, pass, input, states, output);", uniforms.join(", "));
            code.line("}");
        }
        Module::new(
            self.name.clone(),
            &self.title,
            &[header::PACKS, header::FOLDS, header::REDUCE],
            &code.text,
        )
    }
}

fn ids(ids: &[ssa::Id]) -> Vec<Id> {
    ids.iter().map(|id| id.index()).collect()
}
