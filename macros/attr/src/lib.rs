//! The attributes of opsmith. Use them through `opsmith::prelude`.

use opsmith_codegen::attribute;
use proc_macro::TokenStream;

/// Declares a tensor op: a typed function of the same name, its kernels and its dispatch table.
///
/// ```text
/// #[op(elementwise, dtypes(f16, bf16, f32, f64))]
/// pub fn mish<T: Float>(x: T) -> T {
///     x * x.exp().ln_1p().tanh()
/// }
/// ```
///
/// | argument | meaning |
/// |---|---|
/// | `elementwise` | The body is a formula for one element. Inputs are `T` or `Elem<u8>`, and broadcast. |
/// | `rowwise` | The body is a formula for the last axis. Inputs are `Row<T>`, or `T` for one value per row. |
/// | `reduce` | The body ends with `Reduce { start, each, combine, finish }`. The function also takes axes. |
/// | `general` | There is no body. Inputs are `Tensor<T>` or `Tensor`, also in `Option<..>`, `&[..]` or `&mut ..`. |
/// | `dtypes(..)` | What the type parameter stands for: dtypes, or `floats`, `integers`, `signed`, `numbers`, `all`. |
/// | `shape = path` | A general op's shape function. |
/// | `cpu = path` | A general op's kernel. |
/// | `overwrites` | That kernel writes every element, so its outputs need not be zeroed first. |
/// | `run = path` | In place of a kernel, a function of whole tensors, whose own ops run on the op's device. |
/// | `forwards` | In place of a kernel: the op's result is its one input, or its list, brought to its device. |
/// | `devices("cpu", "gpu")` | The types of device that run it. The default is both, but only the CPU for `cpu = path`. |
/// | `prefer = "cpu"` | The type that wins in a context with `prefer_gpu`, where the request allows both. |
/// | `host_memory(indices, output)` | Inputs and outputs of a general op that stay on the host wherever it runs. |
/// | `stateful` | It has an effect, or gives another result each time. A `Resource<R>` parameter implies this. |
/// | `colocation_exempt` | It need not run where its resources live. |
/// | `unpinnable` | Small integer inputs do not keep it on the host. |
/// | `metadata_only` | Its `run` function reads no element, so its inputs are never copied. |
/// | `onnx = "com.example::Name"` | The ONNX node that it fills when a model is imported. `onnx("..", "..")` names several. |
/// | `commutative` | Its first two inputs can change places. |
///
/// A parameter of a plain type is an attribute, and can have a `#[default(value)]`.
///
/// The op is also a hidden type: `mish::eval(0.5f32)` runs the body on plain numbers,
/// `mish::trace::<f32>()` gives its SSA form, and `mish::def()` its signature and table.
#[proc_macro_attribute]
pub fn op(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::op(arguments.into(), item.into()).into()
}

/// Declares a formula that the bodies of ops can call. Elsewhere it is a function of plain numbers.
///
/// ```text
/// #[helper]
/// fn softplus<T: Float>(x: T) -> T {
///     x.exp().ln_1p()
/// }
/// ```
#[proc_macro_attribute]
pub fn helper(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::helper(arguments.into(), item.into()).into()
}

/// Gives an op, of any crate, a kernel for another dtype or a faster one.
///
/// ```text
/// #[kernel(op = mish, dtypes(f32), priority = 2)]
/// fn mish_by_table(cpu: &Cpu, x: View<f32>, output: Output<f32>) -> Result<()> { .. }
/// ```
///
/// The function takes `&Cpu` (or `&Simd<L>`, with `L: Isa`), the inputs, the axes if the op is a
/// reduction, the attributes, and the outputs. The highest priority wins: an op's own kernels have 0,
/// and the default here is 1.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::kernel(arguments.into(), item.into()).into()
}

/// Registers a graph pass. Its doc comment is its description.
///
/// ```text
/// /// Gives a device to every op that has none.
/// #[pass(name = "assign", stage = manual)]
/// fn assign(cx: &mut PassContext, #[option(default = "cpu")] default_device: DeviceSpec) -> Result<Changed> { .. }
/// ```
///
/// | argument | meaning |
/// |---|---|
/// | `name = ".."` | What pipelines call it: lower-case letters, digits, `-` and `_`. |
/// | `stage = ..` | `function`, `pre_placement`, `post_placement`, `post_rewrite`, `post_partition` or `manual`. |
/// | `phase = N` | Within a stage, passes run by rising phase and then by name. The default is 0. |
/// | `alias = ".."` | A second name. |
///
/// A `post_partition` pass takes `&mut PartitionContext`. Each further parameter is an option: a `bool`,
/// an integer, a float, a `String`, a `DeviceSpec`, or a `Vec` of one of those, whose default is written
/// `[a, b]`. A `_` in its name is `-` in a pipeline. Only an option of a `manual` pass can lack a default.
#[proc_macro_attribute]
pub fn pass(arguments: TokenStream, item: TokenStream) -> TokenStream {
    attribute::pass(arguments.into(), item.into()).into()
}

/// A `DeviceSpec` whose name is checked when it is compiled, as in `device!("gpu:1")`.
#[proc_macro]
pub fn device(name: TokenStream) -> TokenStream {
    attribute::device(name.into()).into()
}
