use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use crate::eager::{Argument, Axes, AxisList, Invocation, Operand, Passed, ResultTypes, key_of, placed};
use crate::error::error;
use crate::op::{Attribute, Form, Kind, OpDef, Param, Results};
use crate::placement::Placement;
use crate::tensor::Target;
use crate::{DType, Result, Scalar, Tensor};

/// An [`Attribute`] that borrows nothing. Floats are equal if their bits are.
#[derive(Clone, Debug)]
pub enum OwnedAttribute {
    /// A number or a `bool`.
    Scalar(Scalar),
    /// A dtype.
    DType(DType),
    /// A list of integers.
    Ints(Arc<[i64]>),
    /// A list of floats.
    Floats(Arc<[f64]>),
    /// A string.
    Text(Arc<str>),
}

impl OwnedAttribute {
    /// The value.
    #[inline]
    pub fn get(&self) -> Attribute<'_> {
        match self {
            Self::Scalar(scalar) => Attribute::Scalar(*scalar),
            Self::DType(dtype) => Attribute::DType(*dtype),
            Self::Ints(list) => Attribute::Ints(list),
            Self::Floats(list) => Attribute::Floats(list),
            Self::Text(text) => Attribute::Text(text),
        }
    }

    /// What tells it from any other value of its attribute.
    fn bits(&self) -> SmallVec<[u64; 4]> {
        match *self {
            Self::Scalar(Scalar::Bool(value)) => [value.into()].into_iter().collect(),
            Self::Scalar(Scalar::Int(value)) => [0, value as u64].into_iter().collect(),
            Self::Scalar(Scalar::Uint(value)) => [1, value].into_iter().collect(),
            Self::Scalar(Scalar::Float(value)) => [2, value.to_bits()].into_iter().collect(),
            Self::DType(dtype) => [dtype as u64].into_iter().collect(),
            Self::Ints(ref list) => list.iter().map(|&value| value as u64).collect(),
            Self::Floats(ref list) => list.iter().map(|value| value.to_bits()).collect(),
            Self::Text(ref text) => text.bytes().map(u64::from).collect(),
        }
    }
}

impl From<Attribute<'_>> for OwnedAttribute {
    fn from(attribute: Attribute<'_>) -> Self {
        match attribute {
            Attribute::Scalar(scalar) => Self::Scalar(scalar),
            Attribute::DType(dtype) => Self::DType(dtype),
            Attribute::Ints(list) => Self::Ints(list.into()),
            Attribute::Floats(list) => Self::Floats(list.into()),
            Attribute::Text(text) => Self::Text(text.into()),
        }
    }
}

impl PartialEq for OwnedAttribute {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other) && self.bits() == other.bits()
    }
}

impl Eq for OwnedAttribute {}

impl Hash for OwnedAttribute {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

/// A call of an op without its tensors, which are then passed as one flat list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct OpCall {
    op: &'static OpDef,
    /// How many of the tensors each input takes.
    arities: SmallVec<[u32; 4]>,
    /// `None` stands for all.
    axes: Option<Box<AxisList>>,
    attributes: Vec<OwnedAttribute>,
}

impl OpCall {
    /// A call with `tensors` tensors. Those beyond the required ones fill the optional inputs, and
    /// then the first list. Only a reduction reads `axes`.
    ///
    /// # Errors
    /// If the count or the attributes do not follow the signature.
    pub fn new(
        op: &'static OpDef,
        tensors: usize,
        axes: impl Axes,
        attributes: &[Attribute<'_>],
    ) -> Result<Self> {
        let arities = op.signature().arities(tensors);
        if arities.iter().sum::<usize>() != tensors {
            let signature = op.signature();
            return Err(error!(Argument, "{tensors} inputs do not fit `{signature}`; give one for each")
                .in_op(op.name()));
        }
        Self::with_arities(op, &arities, axes, attributes)
    }

    /// A call in which input `i` takes `arities[i]` of the tensors.
    ///
    /// # Errors
    /// If those or the attributes do not follow the signature.
    pub fn with_arities(
        op: &'static OpDef,
        arities: &[usize],
        axes: impl Axes,
        attributes: &[Attribute<'_>],
    ) -> Result<Self> {
        let signature = op.signature();
        let fits = |(&count, param): (&usize, &Param)| match param.form {
            Form::Optional => count <= 1,
            Form::Variadic => u32::try_from(count).is_ok(),
            _ => count == 1,
        };
        if arities.len() != signature.inputs.len() || !arities.iter().zip(signature.inputs).all(fits) {
            return Err(op.unfit("inputs"));
        }
        op.check_attributes(attributes)?;
        let axes =
            Some(axes.into_axes()).filter(|axes| signature.kind == Kind::Reduce && *axes != AxisList::ALL);
        Ok(Self {
            op,
            arities: arities.iter().map(|&count| count as u32).collect(),
            axes: axes.map(Box::new),
            attributes: attributes.iter().map(|&attribute| attribute.into()).collect(),
        })
    }

    pub(crate) fn of(call: &Invocation<'_, '_>) -> Result<Self> {
        let arities: SmallVec<[_; 4]> =
            call.arguments.iter().map(|argument| argument.tensors().count()).collect();
        Self::with_arities(call.op, &arities, call.axes, call.attributes)
    }

    /// The op.
    #[inline]
    pub fn op(&self) -> &'static OpDef {
        self.op
    }

    /// The axes of a reduction.
    pub fn axes(&self) -> &AxisList {
        const ALL: &AxisList = &AxisList::ALL;
        self.axes.as_deref().unwrap_or(ALL)
    }

    /// The attributes, in the order of the signature.
    #[inline]
    pub fn attributes(&self) -> SmallVec<[Attribute<'_>; 4]> {
        self.attributes.iter().map(OwnedAttribute::get).collect()
    }

    /// For each tensor, the position in the signature of the input that it is for.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.arities
            .iter()
            .enumerate()
            .flat_map(|(position, &count)| std::iter::repeat_n(position, count as usize))
    }

    /// How many tensors each input takes.
    pub fn arities(&self) -> impl Iterator<Item = usize> {
        self.arities.iter().map(|&count| count as usize)
    }

    /// How many of the inputs it updates. Their new values come first among its results.
    pub fn updates(&self) -> usize {
        self.op.signature().inputs.iter().filter(|param| param.form == Form::InPlace).count()
    }

    /// The key into the op's table, and the dtype and shape of each result. No element is read, so
    /// the inputs may be [phantoms](Tensor::phantom).
    pub fn result_types(&self, inputs: &[Tensor]) -> Result<(DType, ResultTypes)> {
        self.invoke(inputs.iter().cloned(), |call, key| {
            call.settle(key)?;
            let updated = call.updated().map(|tensor| (tensor.dtype(), tensor.shape().into()));
            let mut types: ResultTypes = updated.collect();
            types.extend(call.result_types(key)?);
            Ok((key, types))
        })
    }

    /// How many bytes the results would take, counting those that it updates.
    pub fn result_bytes(&self, inputs: &[Tensor]) -> Result<usize> {
        let bytes = |(dtype, shape): &(DType, crate::shape::Dims)| {
            shape.iter().fold(dtype.size(), |bytes, &extent| bytes.saturating_mul(extent))
        };
        Ok(self.result_types(inputs)?.1.iter().map(bytes).fold(0, usize::saturating_add))
    }

    /// Makes the call where `placement` says, or else where the thread's scope does. A tensor that
    /// nothing else shares may be overwritten.
    pub fn run(
        &self,
        inputs: impl IntoIterator<Item = Tensor>,
        placement: Option<Placement>,
    ) -> Result<Results> {
        self.invoke(inputs.into_iter(), |call, key| {
            let mut slots = SmallVec::<[_; 2]>::from_elem(None, self.op.result_count(call.arguments));
            match placement {
                Some(placement) => placed::call_at(placement, call, key, &mut [], &mut slots)?,
                None => call.run(&mut [], &mut slots)?,
            }
            Ok(call.updated().cloned().chain(slots.into_iter().flatten()).collect())
        })
    }

    fn invoke<T>(
        &self,
        mut inputs: impl Iterator<Item = Tensor>,
        work: impl FnOnce(&mut Invocation<'_, '_>, DType) -> Result<T>,
    ) -> Result<T> {
        let op = self.op;
        let mut arguments = SmallVec::<[_; 4]>::new();
        for (param, count) in op.signature().inputs.iter().zip(self.arities()) {
            let mut next = || inputs.next().ok_or_else(|| op.unfit("inputs"));
            arguments.push(Argument(match param.form {
                Form::Variadic => {
                    Passed::Many((0..count).map(|_| Ok(next()?.into_arg())).collect::<Result<_>>()?)
                }
                Form::InPlace => Passed::InPlace(Target::owning(next()?)),
                _ if count == 0 => Passed::Absent,
                _ => Passed::One(next()?.into_arg()),
            }));
        }
        if inputs.next().is_some() {
            return Err(op.unfit("inputs"));
        }
        let mut call =
            Invocation { op, arguments: &mut arguments, axes: self.axes(), attributes: &self.attributes() };
        key_of(op, call.arguments)
            .and_then(|key| work(&mut call, key))
            .map_err(|error| error.in_op(op.name()))
    }
}

/// Prints the op's name, and its axes and attributes in braces.
impl fmt::Display for OpCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let signature = self.op.signature();
        let axes = (signature.kind == Kind::Reduce).then(|| format!("axes = {}", self.axes()));
        let attributes = signature
            .attributes
            .iter()
            .zip(self.attributes())
            .map(|(spec, value)| format!("{} = {value}", spec.name));
        let parts: Vec<_> = axes.into_iter().chain(attributes).collect();
        f.write_str(signature.name)?;
        if parts.is_empty() { Ok(()) } else { write!(f, "{{{}}}", parts.join(", ")) }
    }
}
