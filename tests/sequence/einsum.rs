//! `einsum`.

use opsmith::ErrorKind::{Argument, DType as WrongDType, Shape};
use opsmith::prelude::*;

use crate::support::*;
use crate::{Array, random_cases};

/// The sum over every assignment of the letters `a` and on, which have these extents.
fn exact(operands: &[Tensor], terms: &[Vec<usize>], output: &[usize], extents: &[usize]) -> Vec<f64> {
    let (arrays, shape): (Vec<_>, Vec<_>) =
        (operands.iter().map(Array::of).collect(), output.iter().map(|&at| extents[at]).collect());
    let mut sums = vec![0.0; shape.iter().product()];
    for index in indices_of(extents) {
        let pick = |letters: &[usize]| letters.iter().map(|&letter| index[letter]).collect::<Vec<_>>();
        sums[ravel(&pick(output), &shape)] +=
            arrays.iter().zip(terms).map(|(array, term)| array.at(&pick(term))).product::<f64>();
    }
    sums
}

#[test]
fn random_equations() {
    random_cases(200, |random| {
        let dtype = random.pick(&[DType::F16, DType::F32, DType::F64, DType::I16, DType::I32, DType::I64]);
        let terms: Vec<Vec<usize>> = (0..random.0.usize(1..4))
            .map(|_| (0..random.0.usize(..4)).map(|_| random.0.usize(..4)).collect())
            .collect();
        let is_used = |letter: &usize| terms.concat().contains(letter);
        let extents: Vec<_> = (0..4)
            .map(|letter| if is_used(&letter) { random.pick(&[0, 1, 2, 2, 2, 3, 3, 3]) } else { 1 })
            .collect();
        let mut output: Vec<_> = (0..4).filter(|letter| is_used(letter) && random.0.bool()).collect();
        random.0.shuffle(&mut output);
        let shapes = terms.iter().map(|term| term.iter().map(|&letter| extents[letter]).collect::<Vec<_>>());
        let operands = shapes.map(|shape| random.integers(dtype, &shape)).collect::<Result<Vec<_>>>()?;
        let spell = |term: &Vec<usize>| {
            term.iter().map(|&letter| char::from(b'a' + letter as u8)).collect::<String>()
        };
        let equation =
            format!("{} -> {}", terms.iter().map(spell).collect::<Vec<_>>().join(", "), spell(&output));
        let found = ops::einsum(&equation, &operands)?;
        assert_eq!((found.dtype(), found.rank()), (dtype, output.len()), "{equation}");
        assert_exact(&found, &exact(&operands, &terms, &output, &extents));
        Ok(())
    });
}

#[test]
fn ellipses_broadcasts_and_implicit_results() -> Result<()> {
    let cases: [(_, _, &[&[usize]], &[usize]); _] = [
        ("...ij,...jk", "abij,bjk->abik", &[&[2, 1, 3, 4], &[5, 4, 2]], &[2, 5, 3, 2]),
        ("i...i", "iabi->ab", &[&[3, 2, 4, 3]], &[2, 4]),
        ("b...a->a...b", "bxa->axb", &[&[2, 3, 4]], &[4, 3, 2]),
        ("baZ", "baZ->Zab", &[&[2, 3, 4]], &[4, 3, 2]),
        ("...i->i", "ai->i", &[&[2, 3]], &[3]),
        ("ij,j", "ij,k->i", &[&[2, 1], &[5]], &[2]),
        ("...,...", ",a->a", &[&[], &[3]], &[3]),
    ];
    let mut random = Random::new(1);
    for (short, long, shapes, shape) in cases {
        let operands =
            shapes.iter().map(|shape| random.integers(DType::F32, shape)).collect::<Result<Vec<_>>>()?;
        let found = ops::einsum(short, &operands)?;
        assert_eq!(
            (found.shape(), values(&found)?),
            (shape, values(&ops::einsum(long, &operands)?)?),
            "{short}"
        );
    }
    Ok(())
}

#[test]
fn bad_equations() -> Result<()> {
    let x = Tensor::ones(DType::F32, [2, 3])?;
    for (equation, part) in [
        ("ij,jk", "2 terms for 1"),
        ("ijk...", "2 axes"),
        ("i", "2 axes"),
        ("é1", "has a `é`"),
        ("......", "at most one"),
        ("ij->k", "this `k`"),
        ("ij->ii", "this `i`"),
        ("ij->i->j", "has a `-`"),
    ] {
        mentions(ops::einsum(equation, &[&x]), Argument, &["einsum", part]);
    }
    mentions(ops::einsum("", &[&x; 0]), Argument, &["0 operands"]);
    mentions(ops::einsum("ii", &[&x]), Shape, &["`i`", "2 and 3"]);
    mentions(ops::einsum("ij,jk", &[&x, &x]), Shape, &["`j`", "3 and 2"]);
    mentions(ops::einsum("ij,ij", &[&x, &x.cast(DType::F64)?]), WrongDType, &["f64"]);
    Ok(())
}
