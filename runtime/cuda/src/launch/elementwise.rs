//! Elementwise bodies and copies.

use std::sync::OnceLock;

use opsmith_core::gpu::{GpuView, Grid};
use opsmith_core::op::Attribute;
use opsmith_core::{DType, Error, ErrorKind, Result};

use super::Queue;
use super::arguments::{Arguments, MAX_RANK, check_dtypes};
use super::walk::{Axis, Walk};
use crate::source::{Body, Module, THREADS};

const CONTIGUOUS: usize = 0;
const STRIDED: usize = 1;

const WARP: usize = 32;

/// The least that memory delivers at a time.
const SECTOR_BYTES: usize = 32;

pub(super) fn run(
    queue: &mut dyn Queue,
    (body, module): (&Body, &Module),
    operands: &[GpuView],
    attributes: &[Attribute<'_>],
) -> Result<()> {
    check_dtypes(body, operands.iter())?;
    let (shape, width) = (operands[body.inputs()].shape(), body.width());
    let mut launch = |arguments: &mut Arguments, offsets: &[isize], entry, packs: usize| {
        for (index, operand) in operands.iter().enumerate() {
            arguments.operand(operand, offsets.get(index).copied().unwrap_or(0));
        }
        let grid = Grid::blocks(packs.div_ceil(THREADS), THREADS as u32);
        arguments.uniforms(body, attributes)?.launch(queue, module, entry, grid)
    };
    let is_flat =
        |view: &GpuView| view.number_bytes().is_some() || (view.shape() == shape && view.is_contiguous());
    if operands.iter().all(is_flat) {
        let len: usize = shape.iter().product();
        return launch(Arguments::default().pointer(len as u64), &[], CONTIGUOUS, len.div_ceil(width));
    }
    operands.iter().try_for_each(|operand| operand.expand(shape).map(drop))?;
    let axis = |axis| Axis {
        extent: shape[axis],
        strides: operands.iter().map(|operand| operand.broadcast_stride(axis, shape.len())).collect(),
    };
    let mut walk = Walk::new(operands.len(), (0..shape.len()).map(axis), Some(body.inputs()));
    tile(&mut walk, operands, width);
    walk.for_each_part(MAX_RANK, |part, offsets| {
        let mut arguments = Arguments::default();
        part.write(arguments.start(8), width);
        launch(&mut arguments, offsets, STRIDED, part.packs(width))
    })
}

/// Where an operand is transposed, gives each warp a patch of a few rows, so that it uses all of each sector
/// of every operand. Only the order of the packs changes.
fn tile(walk: &mut Walk, operands: &[GpuView], width: usize) {
    let Some((inner, outer)) = walk.axes.split_last() else { return };
    let patch = operands.iter().enumerate().find_map(|(index, operand)| {
        let rows = (SECTOR_BYTES / operand.dtype().size()).min(WARP / 2);
        let columns = WARP / rows * width;
        let across =
            outer.iter().position(|axis| axis.strides[index].abs() == 1 && axis.extent % rows == 0)?;
        (inner.strides[index].abs() > 1 && inner.extent % columns == 0).then_some((across, rows, columns))
    });
    let Some((across, rows, columns)) = patch else { return };
    for (axis, extent) in [(across, rows), (walk.axes.len() - 1, columns)] {
        let whole = &mut walk.axes[axis];
        let within = Axis { extent, strides: whole.strides.clone() };
        whole.extent /= extent;
        whole.strides.iter_mut().for_each(|stride| *stride *= extent as isize);
        walk.axes.push(within);
    }
}

/// The unsigned integer that moves a dtype's bits.
fn bits_of(dtype: DType) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][dtype.size().ilog2() as usize]
}

fn copier(from: DType, to: DType) -> &'static (Body, Module) {
    const COUNT: usize = DType::ELEMENTS.len();
    type Slot = OnceLock<Box<(Body, Module)>>;
    static COPIERS: [[Slot; COUNT]; COUNT] = [const { [const { OnceLock::new() }; COUNT] }; COUNT];
    COPIERS[from as usize][to as usize].get_or_init(|| {
        let body = Body::copy(from, to);
        let module = body.elementwise();
        Box::new((body, module))
    })
}

/// The source of a copy, unless another pair of dtypes serves it.
pub(crate) fn copy_module(from: DType, to: DType) -> Option<&'static Module> {
    (from != to || from == bits_of(from)).then(|| &copier(from, to).1)
}

/// Copies `from`, broadcast, over `to`, converting as `cast` does. Both may have any strides.
pub fn copy(queue: &mut dyn Queue, from: &GpuView, to: &GpuView) -> Result<()> {
    if let Some(dtype) = [from.dtype(), to.dtype()].into_iter().find(|dtype| !dtype.is_element()) {
        return Err(Error::new(
            ErrorKind::DType,
            format!("a GPU holds no {dtype} tensor; keep it on the host"),
        ));
    }
    let as_bits =
        |view: &GpuView| view.reinterpreted(bits_of(view.dtype())).filter(|_| from.dtype() == to.dtype());
    let operands = [from, to].map(|view| as_bits(view).unwrap_or_else(|| view.clone()));
    let (body, module) = copier(operands[0].dtype(), operands[1].dtype());
    run(queue, (body, module), &operands, &[])
}
