use opsmith_core::gpu::{GpuCall, GpuView};
use opsmith_core::op::{Attribute, Kind, OpDef};
use opsmith_core::{DType, Error, ErrorKind, Result};

use super::arguments::{MAX_BYTES, MAX_RANK};
use super::general::Handwritten;
use super::reduce::Reduction;
use super::{Member, Queue, elementwise, rowwise};
use crate::source::{Body, Module};

/// An op for one dtype, or a fused chain, ready to be launched on any layout.
///
/// An output may be the very elements of an input wherever the CPU's drivers allow it.
#[derive(Debug)]
pub struct Kernel(Code);

#[derive(Debug)]
enum Code {
    Elementwise(Body, Module),
    Rowwise(Body, Module),
    Reduce { body: Body, module: Module, uses_index: bool },
    General(Handwritten),
}

impl Kernel {
    /// Generates the source of an op's body, or takes that of its hand-written kernel. Nothing is compiled.
    pub fn new(op: &'static OpDef, dtype: DType) -> Result<Self> {
        if let Some(kernel) = op.cuda_kernel(dtype)? {
            return Handwritten::new(op, kernel, dtype).map(|own| Self(Code::General(own)));
        }
        let Some(program) = op.trace(dtype) else {
            let message =
                format!("no CUDA kernel for {dtype}; attach one with `unsafe_cuda`, or run it on the CPU");
            return Err(Error::new(ErrorKind::Registry, message).in_op(op.name()));
        };
        let body = Body::of(&program);
        let Some(fold) = &program.fold else {
            return Ok(Self::of_body(body, op.signature().kind == Kind::Rowwise));
        };
        Ok(Self(Code::Reduce {
            module: body.reduce(&program, fold),
            uses_index: body.uses_index(fold),
            body,
        }))
    }

    /// One kernel for `members`, which gives the values `outputs`. It is rowwise if a member is, and takes the
    /// attributes of all members in turn. What passes between them is rounded as if it had been stored.
    ///
    /// An error of the kind [`ErrorKind::Unsupported`] means that they must run apart.
    pub fn chain(inputs: &[DType], members: &[Member], outputs: &[usize]) -> Result<Self> {
        let (body, is_rowwise) = Body::chain(inputs, members, outputs)?;
        // In words: the layout, and for each operand its strides, steps, length, address and number.
        let words = 3 + 2 * MAX_RANK + body.operands.len() * (MAX_RANK + 5) + body.uniforms.len();
        if words * size_of::<u64>() > MAX_BYTES {
            let message =
                "the ops cannot be fused: they have too many operands for one launch; run them apart";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(Self::of_body(body, is_rowwise))
    }

    fn of_body(body: Body, is_rowwise: bool) -> Self {
        let module = if is_rowwise { body.rowwise() } else { body.elementwise() };
        Self(if is_rowwise { Code::Rowwise(body, module) } else { Code::Elementwise(body, module) })
    }

    /// Its source. A general op that only copies and multiplies matrices has none.
    pub fn module(&self) -> Option<&Module> {
        let (Code::Elementwise(_, module)
        | Code::Rowwise(_, module)
        | Code::Reduce { module, .. }
        | Code::General(Handwritten { module, .. })) = &self.0;
        (!module.entries().is_empty()).then_some(module)
    }

    /// Which of the methods below launches it.
    pub fn kind(&self) -> Kind {
        match self.0 {
            Code::Elementwise(..) => Kind::Elementwise,
            Code::Rowwise(..) => Kind::Rowwise,
            Code::Reduce { .. } => Kind::Reduce,
            Code::General(_) => Kind::General,
        }
    }

    /// `operands` are the inputs and then the outputs. All broadcast to the first output.
    pub fn elementwise(
        &self,
        queue: &mut dyn Queue,
        operands: &[GpuView],
        attributes: &[Attribute<'_>],
    ) -> Result<()> {
        let Code::Elementwise(body, module) = &self.0 else { return Err(self.wrong_kind()) };
        elementwise::run(queue, (body, module), operands, attributes)
    }

    /// `operands` are the inputs and then the outputs, each with the length that its rows broadcast to.
    pub fn rowwise(
        &self,
        queue: &mut dyn Queue,
        operands: &[(GpuView, usize)],
        attributes: &[Attribute<'_>],
    ) -> Result<()> {
        let Code::Rowwise(body, module) = &self.0 else { return Err(self.wrong_kind()) };
        rowwise::run(queue, (body, module), operands, attributes)
    }

    /// Folds `axes` of `input` into `output`, which is contiguous.
    pub fn reduce(
        &self,
        queue: &mut dyn Queue,
        input: &GpuView,
        axes: &[usize],
        output: &GpuView,
        attributes: &[Attribute<'_>],
    ) -> Result<()> {
        let &Code::Reduce { ref body, ref module, uses_index } = &self.0 else {
            return Err(self.wrong_kind());
        };
        Reduction { body, module, uses_index, attributes }.run(queue, input, axes, output)
    }

    /// Runs a hand-written kernel's launch function.
    pub fn general(&self, queue: &mut dyn Queue, call: &GpuCall<'_>) -> Result<()> {
        let Code::General(own) = &self.0 else { return Err(self.wrong_kind()) };
        own.run(queue, call)
    }

    fn wrong_kind(&self) -> Error {
        Error::new(ErrorKind::Argument, format!("the kernel is {0}; launch it with `{0}`", self.kind()))
    }
}
