//! How much an import knows of each input.
//!
//! Most models import once, for all shapes. One whose attributes or ranks depend on its inputs is
//! imported again with their shapes, and then with the values of the small ones that matter.

use opsmith::fallback::ValueType;
use opsmith::graph::Arg;
use opsmith::graph::ir::{Extent, Type};
use opsmith::{Result, Tensor};
use rustc_hash::FxHashMap;

use crate::{Port, Size, error};

/// The most elements of an input whose value an import may depend on.
const MOST_KNOWN_ELEMENTS: usize = 64;

/// What a run was given, by input of the file.
pub(crate) type Given<'a> = [Option<&'a Tensor>];

/// A set of inputs. Those past the last bit share it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct InputSet(u128);

impl InputSet {
    pub fn of(position: usize) -> Self {
        Self(1 << position.min(127))
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Use {
    /// It is bound, or its default serves.
    Absent,
    /// An argument of the declared type.
    Declared,
    /// As that, but extents that share a name may differ, as exporters sometimes let them.
    Unnamed,
    /// An argument of this shape.
    Shaped(Vec<usize>),
    /// This very value, on the host and contiguous.
    Known(Tensor),
}

fn are_same(known: &Tensor, other: &Tensor) -> bool {
    let bytes = |tensor: &Tensor| Some(tensor.view().ok()?.as_bytes()?.to_vec());
    known.shape() == other.shape() && on_host(other).is_ok_and(|other| bytes(known) == bytes(&other))
}

fn on_host(tensor: &Tensor) -> Result<Tensor> {
    tensor.to_device(opsmith::Device::HOST)?.contiguous()
}

impl PartialEq for Use {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Shaped(own), Self::Shaped(theirs)) => own == theirs,
            (Self::Known(own), Self::Known(theirs)) => are_same(own, theirs),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

impl Use {
    pub fn is_argument(&self) -> bool {
        !matches!(self, Self::Absent | Self::Known(_))
    }

    /// Whether a function that was imported this way is right for `input`.
    pub fn suits(&self, input: Option<&Tensor>, keeps_names: bool) -> bool {
        match (self, input) {
            (Self::Absent, input) => input.is_none(),
            (_, None) => false,
            (Self::Declared, _) => keeps_names,
            (Self::Unnamed, _) => true,
            (Self::Shaped(shape), Some(input)) => shape == input.shape(),
            (Self::Known(known), Some(input)) => are_same(known, input),
        }
    }
}

/// Whether the extents that share a name are equal.
pub(crate) fn keeps_names(ports: &[Port], given: &Given<'_>) -> bool {
    let sizes = ports
        .iter()
        .zip(given)
        .filter_map(|(port, input)| Some(port.shape.as_ref()?.iter().zip((*input)?.shape())));
    let named = sizes.flatten().filter_map(|(size, extent)| Some((name_of(size)?, extent)));
    named.clone().all(|(name, extent)| {
        named.clone().find(|first| first.0 == name).is_none_or(|first| first.1 == extent)
    })
}

fn name_of(size: &Size) -> Option<&str> {
    let Size::Dynamic(name) = size else { return None };
    name.contains(char::is_alphabetic).then_some(name)
}

/// Takes the shapes of all inputs as known, or else the values of the small ones among `needed`. Says
/// whether that was anything new.
pub(crate) fn learn(uses: &mut [Use], given: &Given<'_>, needed: InputSet) -> Result<bool> {
    let lacks_shapes = uses.iter().any(|how| matches!(how, Use::Declared | Use::Unnamed));
    let mut has_learnt = false;
    for (position, (how, input)) in uses.iter_mut().zip(given).enumerate() {
        let Some(input) = input.filter(|_| how.is_argument()) else { continue };
        let is_needed = needed.union(InputSet::of(position)) == needed
            && input.len() <= MOST_KNOWN_ELEMENTS
            && input.dtype().is_element();
        if lacks_shapes || is_needed {
            *how =
                if lacks_shapes { Use::Shaped(input.shape().to_vec()) } else { Use::Known(on_host(input)?) };
            has_learnt = true;
        }
    }
    Ok(has_learnt)
}

/// The function's arguments, or the name of an input whose rank is not known.
pub(super) fn arguments<'a>(ports: &'a [Port], uses: &[Use]) -> Result<Result<Vec<Arg>, &'a str>> {
    let (mut arguments, mut symbols) = (Vec::new(), FxHashMap::default());
    for (port, how) in ports.iter().zip(uses).filter(|(_, how)| how.is_argument()) {
        let dtype = port.dtype.ok_or_else(|| {
            error!(
                Unsupported,
                "the input {:?} is sparse, or has no type; export it as a dense tensor", port.name
            )
        })?;
        let mut extent = |size: &'a Size| match (size, name_of(size)) {
            (&Size::Fixed(extent), _) => Extent::Fixed(extent),
            (_, Some(name)) if matches!(how, Use::Declared) => {
                // A name that is no identifier gets a symbol without one.
                symbols
                    .entry(name)
                    .or_insert_with(|| Extent::named(name).unwrap_or_else(Extent::unknown))
                    .clone()
            }
            _ => Extent::unknown(),
        };
        let argument = match (how, &port.shape) {
            _ if let Some(ty) = &port.opaque => Type::from(ValueType::Opaque(ty.clone())).into(),
            (Use::Shaped(shape), _) => Arg::new(dtype, shape.iter().copied()),
            (_, Some(shape)) => Arg::new(dtype, shape.iter().map(&mut extent)),
            (_, None) => return Ok(Err(&port.name)),
        };
        arguments.push(argument.named(&port.name));
    }
    Ok(Ok(arguments))
}
