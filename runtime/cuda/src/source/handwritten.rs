//! A hand-written kernel, with what it can use: the headers, `T`, and the formulas of elementwise ops.

use std::sync::LazyLock;

use opsmith_core::gpu::CudaKernel;
use opsmith_core::op::{self, Kind, OpDef};
use opsmith_core::{DType, Error, ErrorKind, Result};

use super::body::{Body, stored_dtype};
use super::code::{Code, identifier, put};
use super::module::{Module, header};

/// A line that starts with this names elementwise ops, whose formulas it declares as functions.
const USE: &str = "#pragma opsmith use ";

impl Module {
    /// The source of `kernel` for one dtype.
    pub(crate) fn handwritten(op: &OpDef, kernel: &CudaKernel, dtype: DType) -> Result<Self> {
        let (signature, mut code) = (op.signature(), Code::default());
        put!(code, "typedef {dtype} T;\n");
        // With `#line`, the compiler's messages count the lines as the author does.
        code.line("#line 1");
        for (line, next) in kernel.source.lines().zip(2..) {
            if let Some(names) = line.trim_start().strip_prefix(USE) {
                let names = names.split_once('/').map_or(names, |(names, _comment)| names);
                names.split(',').try_for_each(|name| formula(&mut code, op, name.trim(), dtype))?;
                put!(code, "#line {next}");
            } else {
                // The driver finds a function by its plain name.
                let linkage = if line.trim_start().starts_with("__global__") { "extern \"C\" " } else { "" };
                code.text.extend([linkage, line, "\n"]);
            }
        }
        let name = identifier(&format!("{}_{}_{dtype}", signature.crate_name(), signature.name));
        let title = format!("{signature}, for {dtype}, from {}", kernel.location);
        Ok(Self::new(name, &title, &[header::PACKS, header::FOLDS, header::VIEWS], &code.text))
    }
}

/// Declares `op_name`. An op of the user's own crate comes before any other.
fn formula(code: &mut Code, user: &OpDef, name: &str, dtype: DType) -> Result<()> {
    let path = |op: &OpDef| format!("{}::{}", op.signature().crate_name(), op.name());
    let mut named: Vec<_> =
        op::all().into_iter().filter(|op| op.name() == name || path(op) == name).collect();
    named.retain(|op| op.signature().kind == Kind::Elementwise && op.signature().outputs.len() == 1);
    if let Some(&own) = named.iter().find(|op| op.signature().crate_name() == user.signature().crate_name()) {
        named = vec![own];
    }
    let program =
        if let [op] = named[..] { op.trace(dtype).or_else(|| op.trace(dtype.compute())) } else { None };
    let Some(program) = program else {
        let message = format!(
            "`{USE}{name}` must name one elementwise op that has one output and serves {dtype}; \
             if two crates have one, write `crate_name::{name}`"
        );
        return Err(Error::new(ErrorKind::Registry, message));
    };
    let (body, signature) = (Body::of(&program), &program.signature);
    let inputs = body.operands[..body.inputs()].iter();
    let mut parameters: Vec<_> =
        inputs.map(|input| format!("{} {}", input.dtype.compute(), input.name)).collect();
    parameters.extend((0..signature.attributes.len()).map(|index| {
        let used = body.uniforms.iter().find(|uniform| uniform.attribute == index);
        format!("{} attribute{index}", used.map_or(DType::F64, |uniform| uniform.dtype))
    }));
    let result = stored_dtype(&signature.outputs[0], program.dtype).compute();
    put!(code, "DEVICE {result} op_{}({}) {{", identifier(signature.name), parameters.join(", "));
    for (uniform, declaration) in body.uniforms.iter().zip(body.uniform_parameters()) {
        put!(code, "const {declaration} = attribute{};", uniform.attribute);
    }
    body.declare(code, &body.results, |input| body.operands[input].name.clone());
    put!(code, "return v{};", body.results[0]);
    code.line("}\n");
    Ok(())
}

/// The kernel that writes a piece of a table.
pub(crate) fn upload() -> &'static Module {
    static MODULE: LazyLock<Module> = LazyLock::new(|| {
        Module::new("upload".to_owned(), "Writes a table", &[], include_str!("include/upload.cu"))
    });
    &MODULE
}
