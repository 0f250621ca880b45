//! `attention` and `rotary_embedding`.

use opsmith::ErrorKind::{Argument, DType as WrongDType, Index, Shape};
use opsmith::cpu::with_threads;
use opsmith::prelude::*;

use crate::support::*;
use crate::{Array, random_cases};

#[derive(Clone)]
pub struct Case {
    pub inputs: [Tensor; 3],
    pub mask: Option<Tensor>,
    pub offset: Option<Tensor>,
    pub counts: Option<Tensor>,
    pub scale: f64,
    pub softcap: f64,
    pub is_causal: bool,
    pub window: [i64; 2],
    pub nan_if_masked: bool,
}

impl Case {
    pub fn of(inputs: [Tensor; 3]) -> Self {
        let (mask, offset, counts, window) = (None, None, None, [-1; 2]);
        Self {
            inputs,
            mask,
            offset,
            counts,
            scale: 0.0,
            softcap: 0.0,
            is_causal: false,
            window,
            nan_if_masked: false,
        }
    }

    fn ones(shapes: [[usize; 4]; 3]) -> Self {
        Self::of(shapes.map(|shape| Tensor::ones(DType::F32, shape).unwrap()))
    }

    fn run(&self) -> Result<Tensor> {
        let ([q, k, v], [left, right]) = (&self.inputs, self.window);
        let (mask, offset, counts) = (self.mask.as_ref(), self.offset.as_ref(), self.counts.as_ref());
        ops::attention(
            q,
            k,
            v,
            mask,
            offset,
            counts,
            self.scale,
            self.softcap,
            self.is_causal,
            left,
            right,
            self.nan_if_masked,
        )
    }

    pub fn exact(&self) -> Result<Tensor> {
        let ([batch, heads, queries, width], [_, k_heads, keys, v_width]) =
            (self.inputs[0].dims()?, self.inputs[2].dims()?);
        let [q, k, v] = self.inputs.each_ref().map(Array::of);
        let [mask, offset, counts] =
            [&self.mask, &self.offset, &self.counts].map(|x| x.as_ref().map(Array::of));
        let is_bool = self.mask.as_ref().is_some_and(|mask| mask.dtype() == DType::Bool);
        let scale = if self.scale == 0.0 { 1.0 / (width.max(1) as f64).sqrt() } else { self.scale };
        let mut result = Vec::new();
        for row in indices_of(&[batch, heads, queries]) {
            let (item, head, query, k_head) = (row[0], row[1], row[2], row[1] / (heads / k_heads));
            let position = query as i64 + offset.as_ref().map_or(0, |offset| offset.at(&[item]) as i64);
            let score = |key: usize| {
                let terms =
                    (0..width).map(|at| q.at(&[item, head, query, at]) * k.at(&[item, k_head, key, at]));
                let raw = scale * terms.sum::<f64>();
                let capped =
                    if self.softcap > 0.0 { self.softcap * (raw / self.softcap).tanh() } else { raw };
                let (ahead, [left, right]) = (key as i64 - position, self.window);
                let is_hidden = (self.is_causal && ahead > 0)
                    || (left >= 0 && -ahead > left)
                    || (right >= 0 && ahead > right)
                    || counts.as_ref().is_some_and(|counts| key >= counts.at(&[item]) as usize);
                match mask.as_ref().map(|mask| mask.at(&[item, head, query, key])) {
                    _ if is_hidden => -INF,
                    Some(0.0) if is_bool => -INF,
                    Some(added) if !is_bool => capped + added,
                    _ => capped,
                }
            };
            let scores: Vec<f64> = (0..keys).map(score).collect();
            let peak = scores.iter().copied().fold(-INF, f64::max);
            let weights: Vec<f64> = scores.iter().map(|score| (score - peak).exp()).collect();
            let total: f64 = weights.iter().sum();
            result.extend((0..v_width).map(|at| match peak == -INF && !self.nan_if_masked {
                true => 0.0,
                false => (0..keys).map(|key| weights[key] / total * v.at(&[item, k_head, key, at])).sum(),
            }));
        }
        Tensor::from_vec(result, [batch, heads, queries, v_width])
    }

    fn check(&self) -> Result<()> {
        let (found, exact) = (self.run()?, self.exact()?);
        assert_eq!(found.shape(), exact.shape());
        assert_close(&found, &values(&exact)?, 128.0, 4.0);
        Ok(())
    }
}

fn random_case(random: &mut Random, queries: usize, keys: usize) -> Result<Case> {
    let (dtype, batch, k_heads) = (random.pick(&FLOATS), random.pick(&[1, 2]), random.pick(&[1, 2]));
    let (heads, k_batch) = (k_heads * random.pick(&[1, 1, 3]), random.pick(&[1, batch]));
    let [width, v_width] = [(); 2].map(|()| random.pick(&[0, 1, 3, 3, 8, 8, 17, 35]));
    let inputs = [
        random.reals(dtype, &[batch, heads, queries, width])?,
        random.reals(dtype, &[k_batch, k_heads, keys, width])?,
        random.reals(dtype, &[k_batch, k_heads, keys, v_width])?,
    ];
    let mask = random.maybe(|random| {
        let shape = random.narrowed(&[batch, heads, queries, keys]);
        match random.0.bool() {
            true => random.view(DType::Bool, &shape, |random| random.u8(..4).into()),
            false => random.view(dtype, &shape, |random| [-INF, 0.0, random.f64()][random.usize(..3)]),
        }
    })?;
    let mut per_item = |low: i64| {
        random.maybe(|random| {
            let shape = random.narrowed(&[batch]);
            random.view(DType::I64, &shape, |random| random.i64(low..=keys as i64) as f64)
        })
    };
    Ok(Case {
        mask,
        offset: per_item(-2)?,
        counts: per_item(0)?,
        scale: random.pick(&[0.0, 0.1, -0.2]),
        softcap: random.pick(&[0.0, 0.0, 2.5]),
        is_causal: random.0.u8(..3) == 0,
        window: [(); 2].map(|()| random.pick(&[-1, -1, -1, -1, 0, 3, 130, i64::MAX])),
        nan_if_masked: random.0.bool(),
        inputs,
    })
}

#[test]
fn short_sequences() {
    random_cases(150, |random| {
        let [queries, keys] = [(); 2].map(|()| random.pick(&[0, 1, 1, 2, 3, 5, 9, 16, 19]));
        random_case(random, queries, keys)?.check()
    });
}

#[test]
fn several_blocks_of_keys() {
    random_cases(24, |random| {
        let (queries, keys) = (random.pick(&[1, 2, 9]), random.pick(&[129, 270]));
        random_case(random, queries, keys)?.check()
    });
}

#[test]
fn threads_do_not_change_the_result() -> Result<()> {
    let mut random = Random::new(1);
    for heads in [1, 8] {
        let inputs = [(); 3].map(|()| random.reals(DType::F32, &[1, heads, 100, 16]).unwrap());
        let case = Case { is_causal: true, ..Case::of(inputs) };
        assert_eq!(values(&with_threads(1, || case.run())?)?, values(&with_threads(3, || case.run())?)?);
    }
    Ok(())
}

#[test]
fn padding_is_never_read_and_nan_stays_in_its_row() -> Result<()> {
    for queries in [2, 20] {
        let q = Tensor::from_fn([1, 1, queries, 1], |at| if at == 1 { f32::NAN } else { 1e30 })?;
        let kv = Tensor::from_vec(vec![1.0, 2.0, f32::NAN], [1, 1, 3, 1])?;
        let case = Case { counts: Some(Tensor::scalar(2i64)), ..Case::of([q, kv.clone(), kv]) };
        assert_exact(
            &case.run()?,
            &(0..queries).map(|at| if at == 1 { NAN } else { 2.0 }).collect::<Vec<_>>(),
        );
    }
    Ok(())
}

#[test]
fn bad_arguments() -> Result<()> {
    let (q, kv) = ([2, 4, 3, 8], [2, 2, 5, 8]);
    for (shapes, part) in [
        ([[2, 4, 3, 7], kv, kv], "one width"),
        ([q, kv, [2, 2, 6, 8]], "only in width"),
        ([[3, 4, 3, 8], kv, kv], "the batch"),
        ([[2, 3, 3, 8], kv, kv], "a multiple"),
        ([q, [2, 0, 5, 8], [2, 0, 5, 8]], "a multiple"),
    ] {
        mentions(Case::ones(shapes).run(), Shape, &[part]);
    }
    let good = || Case::ones([q, kv, kv]);
    let (numbers, some) = (Tensor::from_slice::<i64>, |dtype, len| Tensor::ones(dtype, [len]).ok());
    mentions(Case { mask: some(DType::Bool, 4), ..good() }.run(), Shape, &["`mask` is [4]"]);
    mentions(Case { mask: some(DType::F64, 5), ..good() }.run(), WrongDType, &["bool or f32"]);
    mentions(Case { offset: Some(numbers(&[1, 2, 3])), ..good() }.run(), Shape, &["`offset` is [3]"]);
    mentions(Case { counts: Some(numbers(&[1, 6])), ..good() }.run(), Index, &["holds 6"]);
    mentions(Case { scale: NAN, ..good() }.run(), Argument, &["`scale`"]);
    mentions(Case { softcap: -1.0, ..good() }.run(), Argument, &["`softcap`"]);
    mentions(Case { window: [-2, 0], ..good() }.run(), Argument, &["window"]);
    for (offset, exact) in [(i64::MAX, 1.0), (i64::MIN, 0.0)] {
        assert_exact(
            &Case { offset: Some(numbers(&[offset])), is_causal: true, ..good() }.run()?,
            &[exact; 192],
        );
    }
    Ok(())
}

#[test]
fn rotary_embeddings() {
    random_cases(40, |random| {
        let (dtype, pairs, interleaved) = (random.pick(&FLOATS), random.0.usize(0..6), random.0.bool());
        let shape = [2, random.0.usize(0..4), 2 * pairs + random.pick(&[0, 0, 3])];
        let x = random.reals(dtype, &shape)?;
        let [cos, sin] = [(); 2].map(|()| random.reals(dtype, &[shape[1], pairs]).unwrap());
        let found = ops::rotary_embedding(&x, &cos, &sin, interleaved)?;
        let [x, cos, sin] = [&x, &cos, &sin].map(Array::of);
        let exact = indices_of(&shape).map(|at| {
            let (pair, is_second, distance) = match at[2] {
                own if own >= 2 * pairs => return x.at(&at),
                own if interleaved => (own / 2, own % 2 == 1, 1),
                own => (own % pairs, own >= pairs, pairs),
            };
            let other = if is_second {
                x.at(&[at[0], at[1], at[2] - distance])
            } else {
                -x.at(&[at[0], at[1], at[2] + distance])
            };
            x.at(&at) * cos.at(&[at[1], pair]) + other * sin.at(&[at[1], pair])
        });
        assert_close(&found, &exact.collect::<Vec<_>>(), 4.0, 16.0);
        Ok(())
    });
    let x = Tensor::from_slice(&[1.0f32; 3]);
    mentions(ops::rotary_embedding(&x, &x, &x, false), Shape, &["3 angles", "only 1 pairs"]);
}
