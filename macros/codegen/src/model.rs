//! The one model of a declaration. Both front ends fill in a [`Declaration`]; validation turns it
//! into an [`Op`], which is all that the emitter sees.

use opsmith_types::{DType, DeviceType};
use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Block, Expr, Ident, Path, Visibility};

use crate::body::Graph;

/// An op or a helper as it was written.
pub(crate) struct Declaration {
    pub signature: Signature,
    pub dtypes: Option<DTypeList>,
    pub definition: Definition<Block>,
}

/// A valid op or helper.
pub(crate) struct Op {
    pub signature: Signature,
    /// The keys of the dispatch table, in table order. A helper has none.
    pub dtypes: Vec<DType>,
    pub definition: Definition<Graph>,
}

/// A valid `#[kernel]`.
pub(crate) struct Kernel {
    pub function: syn::Signature,
    /// The type parameter that stands for the dtype, if there is one.
    pub generic: Option<Ident>,
    /// The type parameter that stands for the SIMD level, if there is one.
    pub isa: Option<Ident>,
    pub op: Path,
    pub dtypes: Vec<DType>,
    pub priority: i32,
}

/// A valid `#[kernel]` of CUDA C.
pub(crate) struct CudaKernel {
    /// The name of the launch function, or of the constant that holds the source.
    pub name: Ident,
    pub op: Path,
    pub dtypes: Vec<DType>,
    pub priority: i32,
    pub cuda: Cuda,
}

/// What `unsafe_cuda` and `launch` say.
pub(crate) struct Cuda {
    pub span: Span,
    /// A constant `&str`.
    pub source: Expr,
    pub launch: Option<Path>,
}

/// The names inside `dtypes(..)`.
pub(crate) struct DTypeList {
    pub span: Span,
    pub names: Vec<(String, Span)>,
}

/// What computes the outputs.
pub(crate) enum Definition<B> {
    Body(B),
    General(General),
}

/// The functions that a general op names.
pub(crate) struct General {
    /// Where a missing function is reported.
    pub span: Span,
    pub shape: Option<Path>,
    pub cpu: Option<Path>,
    pub run: Option<Path>,
    pub cuda: Option<Box<Cuda>>,
    pub overwrites: bool,
}

impl General {
    /// Whether a CUDA kernel could be given the op's arguments.
    pub fn takes_cuda(&self, signature: &Signature) -> bool {
        let stays_on_host = |name: &String| {
            let mut inputs =
                signature.inputs().filter(|(_, port)| matches!(port.form, Form::One | Form::Optional));
            !inputs.any(|(input, _)| input.unraw() == name)
        };
        let mut ports = signature.inputs().map(|(_, port)| port).chain(&signature.outputs);
        self.run.is_none()
            && !signature.traits.has(Flag::Forwards)
            && !ports.any(Port::is_resource)
            && !signature.traits.host_memory.iter().any(|(name, _)| stays_on_host(name))
    }
}

/// What a declaration tells the placer and the passes.
#[derive(Default)]
pub(crate) struct Traits {
    pub flags: Vec<(Flag, Span)>,
    /// The types of device that have its kernels, if it lists them.
    pub devices: Option<(Span, Vec<DeviceType>)>,
    pub prefers: Option<(DeviceType, Span)>,
    /// The names of inputs and outputs.
    pub host_memory: Vec<(String, Span)>,
    /// The text of each ONNX binding.
    pub onnx: Vec<(String, Span)>,
}

impl Traits {
    /// The keys that are no flags.
    pub const KEYS: [&str; 4] = ["devices", "prefer", "host_memory", "onnx"];

    pub fn span_of(&self, flag: Flag) -> Option<Span> {
        self.flags.iter().find(|(given, _)| *given == flag).map(|(_, span)| *span)
    }

    pub fn has(&self, flag: Flag) -> bool {
        self.span_of(flag).is_some()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flag {
    ColocationExempt,
    Commutative,
    Forwards,
    MetadataOnly,
    Stateful,
    Unpinnable,
}

impl Flag {
    /// All but `Forwards`, which is a way to define a general op.
    pub const OF_ANY_OP: [Self; 5] =
        [Self::ColocationExempt, Self::Commutative, Self::MetadataOnly, Self::Stateful, Self::Unpinnable];

    pub fn name(self) -> &'static str {
        match self {
            Self::ColocationExempt => "colocation_exempt",
            Self::Commutative => "commutative",
            Self::Forwards => "forwards",
            Self::MetadataOnly => "metadata_only",
            Self::Stateful => "stateful",
            Self::Unpinnable => "unpinnable",
        }
    }
}

/// Everything about an op that its callers see.
pub(crate) struct Signature {
    pub name: Ident,
    pub kind: Kind,
    pub origin: Origin,
    pub visibility: Visibility,
    /// The values of the `doc` attributes.
    pub docs: Vec<Expr>,
    /// Other Rust attributes, which go on the typed function.
    pub forwarded: Vec<syn::Attribute>,
    pub feature: Option<String>,
    pub generic: Option<Generic>,
    pub parameters: Vec<Parameter>,
    pub outputs: Vec<Port>,
    pub traits: Traits,
}

impl Signature {
    pub fn inputs(&self) -> impl Iterator<Item = (&Ident, &Port)> {
        self.parameters.iter().filter_map(|parameter| match &parameter.role {
            Role::Input(port) => Some((&parameter.name, port)),
            Role::Attribute(_) => None,
        })
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&Ident, &Attribute)> {
        self.parameters.iter().filter_map(|parameter| match &parameter.role {
            Role::Attribute(attribute) => Some((&parameter.name, &**attribute)),
            Role::Input(_) => None,
        })
    }

    /// The index among the attributes of the one called `name`.
    pub fn attribute_index(&self, name: &Ident) -> Option<usize> {
        self.attributes().position(|(other, _)| other.unraw() == name.unraw())
    }

    /// The dtype that a body holds an attribute in. In a body of floats, a float is a `T`.
    pub fn held_as(&self, attribute: &Attribute) -> TypeSpec {
        match attribute.ty.held_as().unwrap_or(DType::Bool) {
            dtype if dtype.is_float() && self.is_float() => TypeSpec::Generic,
            dtype => TypeSpec::Fixed(dtype),
        }
    }

    /// Whether the type parameter is bound by `Float`.
    pub fn is_float(&self) -> bool {
        self.generic.as_ref().is_some_and(|generic| generic.bound == Bound::Float)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Elementwise,
    Rowwise,
    Reduce,
    General,
    Helper,
}

impl Kind {
    pub const OPS: [Self; 4] = [Self::Elementwise, Self::Rowwise, Self::Reduce, Self::General];

    pub fn name(self) -> &'static str {
        match self {
            Self::Elementwise => "elementwise",
            Self::Rowwise => "rowwise",
            Self::Reduce => "reduce",
            Self::General => "general",
            Self::Helper => "helper",
        }
    }

    /// The kind as the subject of a sentence.
    pub fn phrase(self) -> &'static str {
        match self {
            Self::Elementwise => "an elementwise op",
            Self::Rowwise => "a rowwise op",
            Self::Reduce => "a reduce op",
            Self::General => "a general op",
            Self::Helper => "a helper",
        }
    }
}

/// The front end that a declaration came through, so that a fix is spelled in its syntax.
pub(crate) enum Origin {
    Attribute,
    /// With the `file:line` of the entry.
    Manifest(String),
}

impl Origin {
    pub fn pick<T>(&self, attribute: T, manifest: T) -> T {
        match self {
            Self::Attribute => attribute,
            Self::Manifest(_) => manifest,
        }
    }
}

/// The type parameter.
pub(crate) struct Generic {
    pub name: Ident,
    pub bound: Bound,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bound {
    Float,
    Integer,
    Number,
    Element,
}

impl Bound {
    /// Tightest first.
    pub const ALL: [Self; 4] = [Self::Float, Self::Integer, Self::Number, Self::Element];

    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "Float",
            Self::Integer => "Integer",
            Self::Number => "Number",
            Self::Element => "Element",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|bound| bound.name() == name)
    }

    pub fn admits(self, dtype: DType) -> bool {
        match self {
            Self::Float => dtype.is_float(),
            Self::Integer => dtype.is_integer(),
            Self::Number => dtype != DType::Bool,
            Self::Element => true,
        }
    }

    pub fn tightest(dtypes: &[DType]) -> Self {
        let fits = |bound: &Self| dtypes.iter().all(|&dtype| bound.admits(dtype));
        Self::ALL.into_iter().find(fits).unwrap_or(Self::Element)
    }
}

pub(crate) struct Parameter {
    pub name: Ident,
    pub role: Role,
}

pub(crate) enum Role {
    Input(Port),
    Attribute(Box<Attribute>),
}

/// The type of a tensor input or output.
#[derive(Clone)]
pub(crate) struct Port {
    pub dtype: TypeSpec,
    pub form: Form,
    pub span: Span,
}

impl Port {
    pub fn is_resource(&self) -> bool {
        matches!(self.dtype, TypeSpec::Resource(_))
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum TypeSpec {
    Generic,
    Fixed(DType),
    Any,
    /// The value of the `DType` attribute with this name.
    Attribute(Ident),
    /// Not a tensor, but a handle.
    Resource(StateType),
}

/// The type of the value in a resource.
#[derive(Clone)]
pub(crate) struct StateType(pub Box<syn::Type>);

impl StateType {
    pub fn text(&self) -> String {
        self.to_token_stream().to_string().replace(' ', "")
    }
}

impl PartialEq for StateType {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl ToTokens for StateType {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.0.to_tokens(tokens);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    One,
    Row,
    Optional,
    Variadic,
    InPlace,
}

pub(crate) struct Attribute {
    pub ty: AttributeType,
    pub span: Span,
    pub default: Option<Expr>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum AttributeType {
    /// Never a half type.
    Scalar(DType),
    Usize,
    Isize,
    DType,
    Integers,
    Floats,
    Text,
}

impl AttributeType {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar(dtype) => dtype.name(),
            Self::Usize => "usize",
            Self::Isize => "isize",
            Self::DType => "DType",
            Self::Integers => "&[i64]",
            Self::Floats => "&[f64]",
            Self::Text => "&str",
        }
    }

    /// The dtype that a body holds the attribute in, if a body can hold it.
    pub fn held_as(self) -> Option<DType> {
        match self {
            Self::Scalar(dtype) => Some(dtype),
            Self::Usize => Some(DType::U64),
            Self::Isize => Some(DType::I64),
            Self::DType | Self::Integers | Self::Floats | Self::Text => None,
        }
    }
}
