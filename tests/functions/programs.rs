//! Random programs of ordinary calls. A seed gives the same program whether it runs or is traced.

use fastrand::Rng;

use crate::support::*;

/// Which axes of `[n, m]` a value has: `[]`, `[m]`, `[n, 1]` or both.
#[derive(Clone, Copy, PartialEq)]
struct Axes {
    rows: bool,
    columns: bool,
}

const BOTH: Axes = Axes { rows: true, columns: true };
const NONE: Axes = Axes { rows: false, columns: false };

#[derive(Clone)]
pub struct Program<'a> {
    rng: Rng,
    /// The first has both axes.
    values: Vec<(Tensor, Axes)>,
    variables: &'a [Variable],
    devices: &'a [Device],
}

pub fn args() -> [Arg; 3] {
    [Arg::f32(["n", "m"]), Arg::f32(["m"]), Arg::f32(["n", "1"])]
}

pub fn run(
    seed: u64,
    inputs: [Tensor; 3],
    variables: &[Variable],
    devices: &[Device],
) -> Result<Vec<Tensor>> {
    let axes = [BOTH, Axes { rows: false, columns: true }, Axes { rows: true, columns: false }];
    let mut program = Program {
        rng: Rng::with_seed(seed),
        values: inputs.into_iter().zip(axes).collect(),
        variables,
        devices,
    };
    (0..14).try_for_each(|_| program.step(2))?;
    Ok((0..3).map(|_| program.pick().0).collect())
}

impl<'a> Program<'a> {
    /// Mostly a recent value, so that chains form.
    fn pick(&mut self) -> (Tensor, Axes) {
        let back = if self.rng.bool() { 0 } else { self.rng.usize(..self.values.len()) };
        self.values[self.values.len() - 1 - back].clone()
    }

    fn matrix(&mut self) -> Result<Tensor> {
        let [n, m] = self.values[0].0.extents()?;
        self.pick().0.expand(shape![n, m])
    }

    fn device(&mut self) -> Device {
        self.devices[self.rng.usize(..self.devices.len())]
    }

    /// A closure that runs a few more steps on a copy of the program, and gives a matrix.
    fn block(&mut self, depth: usize) -> impl Fn(Option<Tensor>) -> Result<Tensor> + use<'a> {
        let start = Self { rng: self.rng.fork(), ..self.clone() };
        // `Rng::clone` is exact, so each run of the closure makes the same calls.
        move |carried| {
            let mut program = start.clone();
            program.values.extend(carried.map(|carried| (carried, BOTH)));
            (0..3).try_for_each(|_| program.step(depth - 1))?;
            program.matrix()
        }
    }

    fn step(&mut self, depth: usize) -> Result<()> {
        let value = match self.rng.u8(..if depth == 0 { 8 } else { 10 }) {
            0..4 => self.arithmetic()?,
            4 => self.reduction()?,
            5 | 6 => (self.rearrangement()?, BOTH),
            7 => self.effect()?,
            _ => (self.control(depth)?, BOTH),
        };
        self.values.push(value);
        Ok(())
    }

    fn arithmetic(&mut self) -> Result<(Tensor, Axes)> {
        let ((a, own), (b, other)) = (self.pick(), self.pick());
        let both = Axes { rows: own.rows || other.rows, columns: own.columns || other.columns };
        Ok(match self.rng.u8(..11) {
            0 => (ops::tanh(a)?, own),
            1 => ((-(-a)?)?, own),
            2 => ((a * [1.0, 0.5][self.rng.usize(..2)])?, own),
            3 => ((&a * ops::sigmoid(&a)?)?, own),
            4 => (((a + b)? * 0.5)?, both),
            5 => (ops::tanh((b * a)?)?, both),
            6 => (ops::select(ops::less(&a, &b)?, &a, &b)?, both),
            7 => ((a - ops::exp(Tensor::scalar(-1f32)))?, own),
            8 => (ops::softmax(self.matrix()?)?, BOTH),
            9 => (ops::sin(a.cast(DType::F64)?)?.cast(DType::F32)?, own),
            _ => {
                let mut updated = self.matrix()?;
                ops::sub_assign(&mut updated, (b * 0.5)?)?;
                (updated, BOTH)
            }
        })
    }

    fn reduction(&mut self) -> Result<(Tensor, Axes)> {
        let x = self.matrix()?;
        Ok(match self.rng.u8(..3) {
            0 => (ops::mean(x, 0)?, Axes { rows: false, columns: true }),
            1 => (ops::max(x, Keep(1))?, Axes { rows: true, columns: false }),
            _ => ((ops::sum(&x, ..)? / (x.dim(0)? * x.dim(1)?).to_tensor()?.cast(DType::F32))?, NONE),
        })
    }

    fn rearrangement(&mut self) -> Result<Tensor> {
        let (x, y) = (self.matrix()?, self.matrix()?);
        let [n, m] = x.extents()?;
        match self.rng.u8(..8) {
            0 => ops::tanh(x.transpose(0, 1)?)?.transpose(1, 0),
            1 => x.flip(self.rng.isize(0..2)),
            2 => x.transpose(0, 1)?.reshape(shape![m * n])?.reshape(shape![n, m]),
            3 => ops::concat(&[x, y], 1)?.narrow(1, 1, m),
            4 => ops::tanh((ops::matmul(&x, ops::matmul(x.transpose(0, 1)?, y)?)? * 0.001)?),
            5 => x.slice(0, ..1)?.index(0, 0)?.unsqueeze(0)?.expand(shape![n, m])?.contiguous(),
            6 => ops::sort(x, 1, false),
            _ => x.to_device(self.device()),
        }
    }

    fn effect(&mut self) -> Result<(Tensor, Axes)> {
        let (variable, x) = (&self.variables[self.rng.usize(..self.variables.len())], self.matrix()?);
        match self.rng.u8(..3) {
            0 => variable.assign(ops::mean(x, ..)?)?,
            1 => variable.assign_add(0.25)?,
            _ => {}
        }
        Ok((ops::tanh(variable.read()?)?, NONE))
    }

    fn control(&mut self, depth: usize) -> Result<Tensor> {
        let (rows, x, device) = (self.values[0].0.dim(0)?.to_tensor()?, self.matrix()?, self.device());
        let (choice, seed, mut fork) =
            (self.rng.u8(..5), self.rng.u64(..), Self { rng: self.rng.fork(), ..self.clone() });
        let (first, second) = (self.block(depth), fork.block(depth));
        match choice {
            0 => cond(&ops::greater(rows, 2)?, || first(None), || second(None)),
            1 => cond(&ops::greater(seed % 2, 0u64)?, || first(None), || second(None)),
            2 => {
                let count = (rows % 3)?;
                let step = |(done, x): (Tensor, Tensor)| Ok(((done + 1)?, first(Some(x))?));
                Ok(while_loop((Tensor::scalar(0i64), x), |(done, _)| ops::less(done, &count), step)?.1)
            }
            3 => with_device(device, || first(None)),
            _ => {
                let (rng, variables, devices) = (Rng::with_seed(seed), fork.variables, fork.devices);
                let alone = |x| {
                    Program { rng: rng.clone(), values: vec![(x, BOTH)], variables, devices }.block(depth)(
                        None,
                    )
                };
                match x.is_traced() {
                    true => Ok(Function::trace([Arg::f32(["rows", "columns"])], |[x]| alone(x))?
                        .call_all(&[x])?
                        .remove(0)),
                    false => alone(x),
                }
            }
        }
    }
}
