use std::fmt;

use super::{Attribute, Traits};
use crate::DType;

/// All that a declaration says about an op, apart from its code.
#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// The name of the typed function.
    pub name: &'static str,
    /// The module that declares it.
    pub module: &'static str,
    /// Its documentation.
    pub doc: &'static str,
    /// The file and line of the declaration.
    pub source: &'static str,
    /// How its body is run.
    pub kind: Kind,
    /// The tensors that it takes.
    pub inputs: &'static [Param],
    /// The tensors that it gives.
    pub outputs: &'static [Param],
    /// The plain values that it takes.
    pub attributes: &'static [AttributeSpec],
    /// What the placer and the passes know of it.
    pub traits: Traits,
    /// The ONNX nodes that it fills, each as the text of its binding.
    pub onnx: &'static [&'static str],
}

/// The four kinds of op.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One formula for each element, with broadcasting.
    Elementwise,
    /// One formula for each row along the last axis.
    Rowwise,
    /// A fold over any axes.
    Reduce,
    /// A shape function and hand-written kernels.
    General,
}

/// A tensor input or output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Param {
    /// Its name in the declaration.
    pub name: &'static str,
    /// Its dtype.
    pub dtype: TypeSpec,
    /// How it is passed.
    pub form: Form,
}

impl Param {
    /// Whether it is a handle to a resource.
    #[inline]
    pub const fn is_resource(&self) -> bool {
        matches!(self.dtype, TypeSpec::Resource(_))
    }
}

/// Where a parameter's dtype comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeSpec {
    /// The op's type parameter.
    Generic,
    /// Always this one.
    Fixed(DType),
    /// Whatever the caller passes.
    Any,
    /// The attribute at this index.
    Attribute(usize),
    /// It is a handle to a resource of the type with this name.
    Resource(&'static &'static str),
}

impl TypeSpec {
    /// The dtype when the type parameter is `key`, if that settles it.
    #[inline(always)]
    pub const fn given(self, key: DType) -> Option<DType> {
        match self {
            Self::Generic => Some(key),
            Self::Fixed(dtype) => Some(dtype),
            Self::Any | Self::Attribute(_) | Self::Resource(_) => None,
        }
    }
}

/// How a tensor parameter is passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// One tensor. In a rowwise op, one value for each row.
    One,
    /// A tensor whose last axis is a row.
    Row,
    /// One tensor or none.
    Optional,
    /// Any number of tensors.
    Variadic,
    /// A tensor that the op updates.
    InPlace,
}

/// A parameter of a plain type.
#[derive(Clone, Copy, Debug)]
pub struct AttributeSpec {
    /// Its name in the declaration.
    pub name: &'static str,
    /// Its Rust type.
    pub type_name: &'static str,
    /// The source text of its default.
    pub default: Option<&'static str>,
    /// Gives that default.
    pub default_value: Option<fn() -> Attribute<'static>>,
}

impl AttributeSpec {
    /// Whether `value` is of this attribute's sort. A number must be one that its type holds.
    pub fn admits(&self, value: &Attribute<'_>) -> bool {
        match (*value, self.type_name) {
            (Attribute::Scalar(scalar), name) => {
                let dtype = DType::from_name(&name.replace("size", "64"));
                dtype.is_some_and(|dtype| scalar.fits(dtype))
            }
            (Attribute::DType(dtype), name) => name == "DType" && dtype.is_element(),
            (Attribute::Ints(_), name) => name == "&[i64]",
            (Attribute::Floats(_), name) => name == "&[f64]",
            (Attribute::Text(_), name) => name == "&str",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Elementwise => "elementwise",
            Self::Rowwise => "rowwise",
            Self::Reduce => "reduce",
            Self::General => "general",
        })
    }
}

impl Signature {
    /// The crate that declares the op. An op's identity is `crate::name`.
    pub fn crate_name(&self) -> &'static str {
        self.module.split("::").next().unwrap_or(self.module)
    }

    /// The outputs that a call gives: all but those of a body that stand for the inputs it updates.
    pub fn results(&self) -> &'static [Param] {
        if self.outputs.iter().any(|output| output.form == Form::InPlace) { &[] } else { self.outputs }
    }

    /// How many of a flat list of tensors each input takes. Those beyond the required ones fill the
    /// optional inputs, and then the first list.
    pub fn arities(&self, tensors: usize) -> Vec<usize> {
        let is_required = |param: &Param| !matches!(param.form, Form::Optional | Form::Variadic);
        let mut counts: Vec<_> = self.inputs.iter().map(|param| usize::from(is_required(param))).collect();
        let mut extra = tensors.saturating_sub(counts.iter().sum());
        for (form, most) in [(Form::Optional, 1), (Form::Variadic, usize::MAX)] {
            for (count, _) in counts.iter_mut().zip(self.inputs).filter(|(_, param)| param.form == form) {
                *count = extra.min(most);
                extra -= *count;
            }
        }
        counts
    }

    fn type_of(&self, param: &Param) -> String {
        let dtype = match param.dtype {
            TypeSpec::Generic => "T",
            TypeSpec::Fixed(dtype) => dtype.name(),
            TypeSpec::Any => "Any",
            TypeSpec::Attribute(index) => self.attributes[index].name,
            TypeSpec::Resource(name) => return format!("Resource<{name}>"),
        };
        match param.form {
            Form::One => dtype.to_owned(),
            Form::Row => format!("Row<{dtype}>"),
            Form::Optional => format!("Option<{dtype}>"),
            Form::Variadic => format!("[{dtype}]"),
            Form::InPlace => format!("&mut {dtype}"),
        }
    }
}

/// Prints `rms_norm(x: Row<T>, weight: Row<T>, eps: f32) -> Row<T>`.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let inputs = self.inputs.iter().map(|input| format!("{}: {}", input.name, self.type_of(input)));
        let axes = (self.kind == Kind::Reduce).then(|| "axes".to_owned());
        let attributes = self.attributes.iter().map(|spec| format!("{}: {}", spec.name, spec.type_name));
        write!(f, "{}({})", self.name, inputs.chain(axes).chain(attributes).collect::<Vec<_>>().join(", "))?;
        match &self.results().iter().map(|output| self.type_of(output)).collect::<Vec<_>>()[..] {
            [] if self.traits.forwards => f.write_str(" -> the same"),
            [] => Ok(()),
            [output] => write!(f, " -> {output}"),
            outputs => write!(f, " -> ({})", outputs.join(", ")),
        }
    }
}
