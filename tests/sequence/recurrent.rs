//! `rnn`, `gru` and `lstm`.

use opsmith::ErrorKind::{Argument, Index, Shape};
use opsmith::prelude::*;

use crate::support::*;
use crate::{Array, random_cases};

#[derive(Clone)]
pub struct Case {
    /// 1, 3 or 4, which says which op it is.
    pub gates: usize,
    pub inputs: [Tensor; 3],
    /// The bias, the lengths, the two states and the peepholes.
    pub optional: [Option<Tensor>; 5],
    pub direction: &'static str,
    pub batch_first: bool,
    pub activations: Vec<&'static str>,
    pub alphas: Vec<f64>,
    pub betas: Vec<f64>,
    pub clip: f64,
    /// `linear_before_reset` or `input_forget`.
    pub flag: bool,
}

type Activation = Box<dyn Fn(f64) -> f64>;

impl Case {
    pub fn of(gates: usize, inputs: [Tensor; 3]) -> Self {
        let (activations, alphas, betas, optional) = Default::default();
        Self {
            gates,
            inputs,
            optional,
            direction: "forward",
            batch_first: false,
            activations,
            alphas,
            betas,
            clip: 0.0,
            flag: false,
        }
    }

    fn run(&self) -> Result<Vec<Tensor>> {
        let Self { inputs: [x, w, r], direction, batch_first, alphas, betas, clip, flag, .. } = self;
        let ([bias, lengths, h, c, peepholes], names) =
            (self.optional.each_ref().map(Option::as_ref), self.activations.join(","));
        Ok(match self.gates {
            1 => <[_; 2]>::from(ops::rnn(
                x,
                w,
                r,
                bias,
                lengths,
                h,
                direction,
                *batch_first,
                &names,
                alphas,
                betas,
                *clip,
            )?)
            .into(),
            3 => <[_; 2]>::from(ops::gru(
                x,
                w,
                r,
                bias,
                lengths,
                h,
                direction,
                *batch_first,
                &names,
                alphas,
                betas,
                *clip,
                *flag,
            )?)
            .into(),
            _ => <[_; 3]>::from(ops::lstm(
                x,
                w,
                r,
                bias,
                lengths,
                h,
                c,
                peepholes,
                direction,
                *batch_first,
                &names,
                alphas,
                betas,
                *clip,
                *flag,
            )?)
            .into(),
        })
    }

    fn defaults(&self) -> &'static [&'static str] {
        if self.gates == 1 { &["Tanh"] } else { &["Sigmoid", "Tanh", "Tanh"][..self.gates - 1] }
    }

    fn functions(&self) -> Vec<Activation> {
        let names =
            if self.activations.is_empty() { self.defaults().repeat(2) } else { self.activations.clone() };
        let (mut alphas, mut betas) = (self.alphas.iter().copied(), self.betas.iter().copied());
        let function = |name| -> Activation {
            let mut alpha = |default| alphas.next().unwrap_or(default);
            let mut beta = |default| betas.next().unwrap_or(default);
            let with =
                |a: f64, b: f64, formula: fn(f64, f64, f64) -> f64| Box::new(move |x| formula(x, a, b));
            match name {
                "Sigmoid" => Box::new(|x| 1.0 / (1.0 + (-x).exp())),
                "Tanh" => Box::new(f64::tanh),
                "Relu" => Box::new(|x| x.max(0.0)),
                "Softsign" => Box::new(|x| x / (1.0 + x.abs())),
                "Softplus" => Box::new(|x| x.exp().ln_1p()),
                "Affine" => with(alpha(1.0), beta(0.0), |x, a, b| a * x + b),
                "LeakyRelu" => with(alpha(0.01), 0.0, |x, a, _| x.max(0.0) + a * x.min(0.0)),
                "ThresholdedRelu" => with(alpha(1.0), 0.0, |x, a, _| if x >= a { x } else { 0.0 }),
                "ScaledTanh" => with(alpha(1.0), beta(1.0), |x, a, b| a * (b * x).tanh()),
                "HardSigmoid" => with(alpha(0.2), beta(0.5), |x, a, b| (a * x + b).clamp(0.0, 1.0)),
                _ => with(alpha(1.0), 0.0, |x, a, _| x.max(0.0) + a * x.min(0.0).exp_m1()),
            }
        };
        names.into_iter().map(function).collect()
    }

    pub fn exact(&self) -> Result<Vec<Tensor>> {
        let swapped = |x: &Tensor| if self.batch_first { x.transpose(0, 1).unwrap() } else { x.clone() };
        let [x, w, r] = [&swapped(&self.inputs[0]), &self.inputs[1], &self.inputs[2]].map(Array::of);
        let [bias, lengths, peepholes] = [0, 1, 4].map(|index| self.optional[index].as_ref().map(Array::of));
        let initial =
            [2, 3].map(|index| self.optional[index].as_ref().map(|state| Array::of(&swapped(state))));
        let or_zero =
            |array: &Option<Array>, index: &[usize]| array.as_ref().map_or(0.0, |array| array.at(index));
        let ([steps, batch, features], [directions, units, hidden]) =
            ([0, 1, 2].map(|at| x.1[at]), [0, 1, 2].map(|at| r.1[at]));
        let (functions, limit) = (self.functions(), if self.clip > 0.0 { self.clip } else { INF });
        let (mut every, mut last) =
            (vec![0.0; steps * directions * batch * hidden], [Vec::new(), Vec::new()]);
        for (side, item) in indices_of(&[directions, batch]).map(|at| (at[0], at[1])) {
            let [mut h, mut c] = initial
                .each_ref()
                .map(|state| (0..hidden).map(|at| or_zero(state, &[side, item, at])).collect::<Vec<_>>());
            let functions = &functions[side * self.defaults().len()..];
            let gate = |index: usize, x: f64| functions[index](x.clamp(-limit, limit));
            let mut order: Vec<_> =
                (0..lengths.as_ref().map_or(steps, |all| all.at(&[item]) as usize)).collect();
            if side == 1 || self.direction == "reverse" {
                order.reverse();
            }
            for step in order {
                let of_x = |unit: usize| {
                    (0..features).map(|at| x.at(&[step, item, at]) * w.at(&[side, unit, at])).sum::<f64>()
                        + or_zero(&bias, &[side, unit])
                };
                let of_h = |unit: usize, h: &[f64]| {
                    (0..hidden).map(|at| h[at] * r.at(&[side, unit, at])).sum::<f64>()
                        + or_zero(&bias, &[side, units + unit])
                };
                let sum = |index: usize, at: usize| of_x(index * hidden + at) + of_h(index * hidden + at, &h);
                let reset: Vec<f64> =
                    (0..hidden).filter(|_| self.gates == 3).map(|at| gate(0, sum(1, at))).collect();
                let reset_h: Vec<f64> = reset.iter().zip(&h).map(|(reset, h)| reset * h).collect();
                let next = |at: usize| match self.gates {
                    1 => gate(0, sum(0, at)),
                    3 => {
                        let (keep, unit) = (gate(0, sum(0, at)), 2 * hidden + at);
                        let past = if self.flag { reset[at] * of_h(unit, &h) } else { of_h(unit, &reset_h) };
                        (1.0 - keep) * gate(1, of_x(unit) + past) + keep * h[at]
                    }
                    _ => {
                        let open = |index: usize, c: f64| {
                            gate(0, sum(index, at) + or_zero(&peepholes, &[side, index * hidden + at]) * c)
                        };
                        let forget = if self.flag { 1.0 - open(0, c[at]) } else { open(2, c[at]) };
                        c[at] = forget * c[at] + open(0, c[at]) * gate(1, sum(3, at));
                        open(1, c[at]) * functions[2](c[at])
                    }
                };
                h = (0..hidden).map(next).collect();
                every[((step * directions + side) * batch + item) * hidden..][..hidden].copy_from_slice(&h);
            }
            last[0].extend(h);
            last[1].extend(c);
        }
        let every = Tensor::from_vec(every, [steps, directions, batch, hidden])?;
        let mut results = vec![if self.batch_first { every.permute([2, 0, 1, 3])? } else { every }];
        for state in last.into_iter().take(if self.gates == 4 { 2 } else { 1 }) {
            results.push(swapped(&Tensor::from_vec(state, [directions, batch, hidden])?));
        }
        Ok(results)
    }
}

const NAMES: [&str; 11] = [
    "Sigmoid",
    "Tanh",
    "Relu",
    "Softsign",
    "Softplus",
    "Affine",
    "LeakyRelu",
    "ThresholdedRelu",
    "ScaledTanh",
    "HardSigmoid",
    "Elu",
];

fn random_case(random: &mut Random, gates: usize) -> Result<Case> {
    let (dtype, batch_first) = (random.pick(&FLOATS), random.0.bool());
    let (direction, directions) = random.pick(&[("forward", 1), ("reverse", 1), ("bidirectional", 2)]);
    let [steps, batch] = [(); 2].map(|()| random.pick(&[0, 1, 1, 2, 2, 3, 3, 4]));
    let [features, hidden] = [(); 2].map(|()| random.pick(&[0, 1, 2, 3, 3, 5, 8, 18]));
    let ordered =
        |other: usize, last: usize| if batch_first { [batch, other, last] } else { [other, batch, last] };
    let small =
        |random: &mut Random, shape: &[usize]| random.view(dtype, shape, |random| 0.6 * random.f64() - 0.3);
    let inputs = [
        random.reals(dtype, &ordered(steps, features))?,
        small(random, &[directions, gates * hidden, features])?,
        small(random, &[directions, gates * hidden, hidden])?,
    ];
    let optional = [
        random.maybe(|random| small(random, &[directions, 2 * gates * hidden]))?,
        random.maybe(|random| random.view(DType::I32, &[batch], |random| random.usize(..=steps) as f64))?,
        random.maybe(|random| small(random, &ordered(directions, hidden)))?,
        random.maybe(|random| small(random, &ordered(directions, hidden)))?,
        random.maybe(|random| small(random, &[directions, 3 * hidden]))?,
    ];
    let (clip, flag) = (random.pick(&[0.0, 0.0, 0.5]), random.0.bool());
    let mut case = Case { optional, direction, batch_first, clip, flag, ..Case::of(gates, inputs) };
    if random.0.bool() {
        case.activations = (0..case.defaults().len() * directions).map(|_| random.pick(&NAMES)).collect();
        [case.alphas, case.betas] =
            [(); 2].map(|()| (0..random.0.usize(..4)).map(|_| random.0.f64()).collect());
        // Some of them have no bound, and would blow the errors up.
        case.clip = 0.9;
    }
    Ok(case)
}

#[test]
fn random_layers() {
    random_cases(240, |random| {
        let gates = random.pick(&[1, 3, 4]);
        let case = random_case(random, gates)?;
        for (found, exact) in case.run()?.iter().zip(case.exact()?) {
            assert_eq!(found.shape(), exact.shape());
            assert_close(found, &values(&exact)?, 32.0, 1.0);
        }
        Ok(())
    });
}

#[test]
fn bad_arguments() {
    let ones = |shape: &[usize]| Tensor::ones(DType::F32, shape).unwrap();
    let good = || Case::of(4, [ones(&[3, 2, 5]), ones(&[1, 8, 5]), ones(&[1, 8, 2])]);
    let with = |index: usize, tensor: Tensor| {
        let mut case = good();
        case.optional[index] = Some(tensor);
        case.run()
    };
    mentions(Case { direction: "up", ..good() }.run(), Argument, &["`up`", "bidirectional"]);
    mentions(Case { direction: "bidirectional", ..good() }.run(), Shape, &["`r` is [1, 8, 2]", "[2, 8, 2]"]);
    mentions(Case { gates: 3, ..good() }.run(), Shape, &["3 gate(s) of 2 units"]);
    mentions(Case { clip: NAN, ..good() }.run(), Argument, &["`clip`"]);
    mentions(Case { activations: vec!["Tanh"], ..good() }.run(), Argument, &["name 3"]);
    mentions(Case { activations: vec!["Gelu"; 3], ..good() }.run(), Argument, &["`Gelu`", "Softplus"]);
    mentions(Case::of(1, [(); 3].map(|()| ones(&[2, 2]))).run(), Shape, &["three axes"]);
    for (index, name) in [(0, "`bias`"), (2, "`initial_h`"), (3, "`initial_c`"), (4, "`peepholes`")] {
        mentions(with(index, ones(&[1, 7])), Shape, &[name]);
    }
    mentions(with(1, Tensor::from_slice(&[1, 4])), Index, &["holds 4"]);
    mentions(with(1, Tensor::from_slice(&[-1, 1])), Index, &["holds -1"]);
}
