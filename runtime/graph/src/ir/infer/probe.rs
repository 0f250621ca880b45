//! Finds the symbolic shape of a result by calling the op's shape function, which knows only numbers,
//! with several values for the symbols. An extent that never changes is fixed, and one that always
//! equals a symbol is that symbol. The executor checks both claims against the real shapes.

use opsmith_core::shape::{Dims, UNKNOWN};
use opsmith_core::{DType, Error, Result, Tensor};

use crate::ir::print::joined;
use crate::ir::{Extent, OpCall, Type};

/// With more symbols than this, pairs of them are not tried as equal.
const PAIRED_SYMBOLS: usize = 8;

/// What a symbol is taken to be.
#[derive(Clone, Copy, PartialEq)]
enum Guess {
    /// Free to vary. Symbols with the same number are equal.
    Free(usize),
    Pinned(usize),
}

/// The values of the symbols, and the results for them.
type Sample = (Vec<usize>, Vec<(DType, Dims)>);

struct Probe<'a> {
    call: &'a OpCall,
    inputs: &'a [&'a Type],
    /// Sorted.
    symbols: Vec<&'a Extent>,
}

pub(super) fn result_types(call: &OpCall, inputs: &[&Type]) -> Result<Vec<Type>> {
    let mut extents: Vec<_> = inputs.iter().flat_map(|ty| ty.shape()).collect();
    extents.sort_unstable();
    extents.dedup();
    let numbers: Vec<_> = extents.iter().filter_map(|extent| extent.fixed()).collect();
    let probe = Probe { call, inputs, symbols: extents.split_off(numbers.len()) };
    if probe.symbols.is_empty() {
        return Ok(probe.explain(&[], &[probe.sample(Vec::new())?]));
    }
    let found = guesses(probe.symbols.len(), &numbers).find_map(|guess| probe.try_guess(&guess));
    found.ok_or_else(|| probe.failure())
}

/// First that the symbols are unrelated. If the op refuses that, that some are equal, or equal to a number.
fn guesses(count: usize, numbers: &[usize]) -> impl Iterator<Item = Vec<Guess>> {
    let with = move |symbol: usize, guess: Guess| {
        (0..count).map(|other| if other == symbol { guess } else { Guess::Free(other) }).collect()
    };
    let few = if count <= PAIRED_SYMBOLS { count } else { 0 };
    let pairs =
        (0..few).flat_map(move |second| (0..second).map(move |first| with(second, Guess::Free(first))));
    // The largest first: a 1 would fit by broadcasting, and say less.
    let numbers = numbers.iter().rev().take(PAIRED_SYMBOLS).map(|&number| Guess::Pinned(number));
    let pinned = numbers.clone().flat_map(move |number| (0..few).map(move |symbol| with(symbol, number)));
    let pins = numbers.clone().flat_map(move |number| (0..few).map(move |symbol| (symbol, number)));
    let twice_pinned = pins.clone().flat_map(move |(first, number)| {
        pins.clone().filter(move |&(second, _)| second > first).map(move |(second, other)| {
            let mut guess: Vec<_> = with(first, number);
            guess[second] = other;
            guess
        })
    });
    let uniform = [Guess::Free(0)].into_iter().chain(numbers).map(move |guess| vec![guess; count]);
    [with(0, Guess::Free(0))].into_iter().chain(pairs).chain(pinned).chain(uniform).chain(twice_pinned)
}

impl Probe<'_> {
    fn sample(&self, values: Vec<usize>) -> Result<Sample> {
        let value = |extent: &Extent| {
            extent.fixed().unwrap_or_else(|| values[self.symbols.partition_point(|&symbol| symbol < extent)])
        };
        let phantom =
            |ty: &&Type| Tensor::phantom(ty.dtype(), &ty.shape().iter().map(value).collect::<Dims>());
        let (_, results) =
            self.call.result_types(&self.inputs.iter().map(phantom).collect::<Result<Vec<_>>>()?)?;
        Ok((values, results.into_vec()))
    }

    fn values(guess: &[Guess], value: impl Fn(usize) -> usize) -> Vec<usize> {
        let value = |guess: &Guess| match *guess {
            Guess::Free(number) => value(number),
            Guess::Pinned(extent) => extent,
        };
        guess.iter().map(value).collect()
    }

    fn try_guess(&self, guess: &[Guess]) -> Option<Vec<Type>> {
        // Small, divisible by much, and as large as an element count allows.
        let most = self
            .inputs
            .iter()
            .map(|ty| ty.shape().iter().filter(|extent| extent.fixed().is_none()).count())
            .max()?;
        let scales = [2, 48, 5040, 1 << (32 / most).min(26)];
        let at_scale = |scale: usize| self.sample(Self::values(guess, |number| scale * (number + 1))).ok();
        let mut samples: Vec<_> = scales.into_iter().filter_map(at_scale).collect();
        // Of several pinned symbols, some may be free in truth, and what follows those would pass for fixed.
        let pins = guess.iter().filter(|guess| matches!(guess, Guess::Pinned(_))).count();
        let is_varied = samples.len() > 1 && pins <= 1;
        if samples.is_empty() {
            return None;
        }
        // These prove nothing equal, but show where an extent stops following its symbol.
        samples.extend(self.sample(Self::values(guess, |_| 1)));
        samples.extend(self.sample(Self::values(guess, |number| 2 * number + 3)));
        // So far the second symbol was about twice the first, so half of it would pass for that one.
        samples.extend(self.sample(Self::values(guess, |number| 48 * (guess.len() + 1 - number))));
        let ranks = |(_, results): &Sample| results.iter().map(|(_, shape)| shape.len()).collect::<Vec<_>>();
        let first = ranks(&samples[0]);
        samples.retain(|sample| ranks(sample) == first);
        let types = self.explain(guess, &samples);
        let unknown = |ty: &Type| ty.with_shape(ty.shape().iter().map(|_| Extent::unknown()));
        Some(if is_varied { types } else { types.iter().map(unknown).collect() })
    }

    fn explain(&self, guess: &[Guess], samples: &[Sample]) -> Vec<Type> {
        let extent = |result: usize, axis: usize| {
            let seen = |sample: &Sample| sample.1[result].1[axis];
            // Of two symbols that were taken as equal, one may really be a 1 that broadcasts.
            let is_alone = |symbol: usize| guess.iter().filter(|&&other| other == guess[symbol]).count() == 1;
            let follows = |&symbol: &usize| {
                samples.iter().all(|sample| seen(sample) == sample.0[symbol]) && is_alone(symbol)
            };
            match seen(&samples[0]) {
                UNKNOWN => Extent::unknown(),
                first if samples.iter().all(|sample| seen(sample) == first) => Extent::Fixed(first),
                _ => (0..guess.len())
                    .find(follows)
                    .map_or_else(Extent::unknown, |symbol| self.symbols[symbol].clone()),
            }
        };
        let results = samples[0].1.iter().enumerate();
        results
            .map(|(result, (dtype, shape))| {
                Type::new(*dtype, (0..shape.len()).map(|axis| extent(result, axis)))
            })
            .collect()
    }

    fn failure(&self) -> Error {
        const EXAMPLE: usize = 48;
        let cause = self.sample(vec![EXAMPLE; self.symbols.len()]).expect_err("this guess has failed");
        let text = cause.to_string();
        let text = text.strip_prefix(&format!("{}: ", self.call.op().name())).unwrap_or(&text);
        Error::new(
            cause.kind(),
            format!("{text} (the inputs are {}, here with {EXAMPLE} for each symbol)", joined(self.inputs)),
        )
    }
}
