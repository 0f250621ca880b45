//! Indented lines of C.

#[derive(Default)]
pub(super) struct Code {
    pub text: String,
    depth: usize,
}

/// Adds a formatted line to a [`Code`].
macro_rules! put {
    ($code:expr, $($format:tt)*) => {
        $code.line(&format!($($format)*))
    };
}
pub(super) use put;

impl Code {
    /// A line that ends in `{` opens a block, and one that starts with `}` closes it.
    pub fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        let indent = if line.is_empty() || line.starts_with('#') { 0 } else { self.depth };
        self.text.extend(std::iter::repeat_n("    ", indent).chain([line, "\n"]));
        self.depth += usize::from(line.ends_with('{'));
    }

    /// Opens a loop that the compiler unrolls, so that what it indexes stays in registers.
    pub fn unrolled(&mut self, counter: &str, end: &str) {
        self.line("#pragma unroll");
        put!(self, "for (int {counter} = 0; {counter} < {end}; {counter}++) {{");
    }

    /// Opens a `__global__` function for blocks of up to `threads`.
    pub fn entry(&mut self, name: &str, threads: usize, parameters: &[String]) {
        put!(self, "\nextern \"C\" __global__ void __launch_bounds__({threads}) {name}(");
        put!(self, "    {}) {{", parameters.join(",\n    "));
    }
}

/// A name from a declaration, as part of an identifier. Distinct names stay distinct.
pub(super) fn identifier(name: &str) -> String {
    let spell = |c: char| {
        if c.is_ascii_alphanumeric() || c == '_' { c.to_string() } else { format!("_u{:x}_", c as u32) }
    };
    name.chars().map(spell).collect()
}
