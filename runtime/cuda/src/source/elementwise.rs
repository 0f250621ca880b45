//! An elementwise kernel: each thread loads a pack of every input, and stores a pack of every output.

use super::THREADS;
use super::body::{Body, Operand};
use super::code::{Code, put};
use super::module::{Module, header};

impl Body {
    /// Its entries are for contiguous operands, and for any others.
    pub fn elementwise(&self) -> Module {
        let (mut code, parameters) = (Code::default(), self.parameters());
        let place = |index: usize| format!("place.offset({index}), place.step({index}), place.count");
        let (inputs, outputs) = self.operands.split_at(self.inputs());
        put!(code, "constexpr int WIDTH = {};\n", self.width());
        put!(
            code,
            "template <class Place> DEVICE void run(const Place& place, {}) {{",
            parameters.join(", ")
        );
        code.line("if (place.count == 0) return;");
        for (index, Operand { name, .. }) in inputs.iter().enumerate() {
            put!(code, "[[maybe_unused]] const auto {name}_pack = {name}.load<WIDTH>({});", place(index));
        }
        outputs.iter().for_each(|Operand { name, dtype }| put!(code, "Pack<{dtype}, WIDTH> {name}_pack;"));
        code.unrolled("lane", "WIDTH");
        self.declare(&mut code, &self.results, |input| {
            format!("widen({}_pack.at[lane])", inputs[input].name)
        });
        for (Operand { name, dtype }, result) in outputs.iter().zip(&self.results) {
            put!(code, "{name}_pack.at[lane] = cast<{dtype}>(v{result});");
        }
        code.line("}");
        for (index, Operand { name, .. }) in outputs.iter().enumerate() {
            put!(code, "{name}.store({}, {name}_pack);", place(inputs.len() + index));
        }
        code.line("}");

        let names = self.operands.iter().map(|operand| &operand.name[..]);
        let names = names.chain(self.uniforms.iter().map(|uniform| &uniform.name[..]));
        let (arguments, count) = (names.collect::<Vec<_>>().join(", "), self.operands.len());
        let layout = format!("const __grid_constant__ Layout<{count}> layout");
        for (suffix, first, place) in [
            ("contiguous", "i64 len".to_owned(), "Contiguous<WIDTH>(len)".to_owned()),
            ("strided", layout, format!("Strided<WIDTH, {count}>(layout)")),
        ] {
            code.entry(&format!("{}_{suffix}", self.name), THREADS, &[&[first], &parameters[..]].concat());
            put!(code, "run({place}, {arguments});");
            code.line("}");
        }
        Module::new(self.name.clone(), &self.title, &[header::PACKS, header::ELEMENTWISE], &code.text)
    }
}
