//! Records a thread's calls as nodes.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::sync::Arc;

use opsmith_core::fallback::{self, ForeignOp};
use opsmith_core::placement::Scope;
use opsmith_core::staging::{self, Recorder, Trace};
use opsmith_core::{DeviceSpec, Result, Tensor};
use rustc_hash::FxHashMap;

use super::{Arg, Values};
use crate::error;
use crate::ir::{
    ControlReturn, Extent, FunctionId, Graph, Library, MAX_CALL_DEPTH, Module, NodeId, NodeKind, OpCall,
    Type, ValueId, ViewOp,
};

/// One graph that is being traced: the function's own, or a branch or a loop's inside it.
#[derive(Default)]
struct Frame {
    graph: Graph,
    trace: Arc<Trace>,
    /// What each of its traced tensors stands for.
    values: Vec<ValueId>,
    /// Each value of the enclosing frame that it reads, with the argument that brings it in.
    captures: Vec<(ValueId, ValueId)>,
    captured: FxHashMap<ValueId, ValueId>,
    last_effect: Option<NodeId>,
}

#[derive(Default)]
pub(super) struct State {
    frames: Vec<Frame>,
    pub library: Library,
    pub labels: Vec<Arc<str>>,
    /// Whether small ops on real tensors run at once.
    pub folds: bool,
    /// The functions that have been called, which are in the library once each.
    imported: Vec<(Arc<Module>, FunctionId)>,
}

#[derive(Default)]
pub(super) struct Tracer(pub RefCell<State>);

/// A finished inner graph. Its last arguments are `captures`, which are values of the graph around it.
pub(super) struct Region {
    pub graph: Graph,
    pub captures: Vec<ValueId>,
}

thread_local! {
    static CURRENT: RefCell<Option<Rc<Tracer>>> = const { RefCell::new(None) };
}

/// Traces a whole function.
pub(crate) fn trace(args: Vec<Arg>, body: impl Fn(Vec<Tensor>) -> Result<Vec<Tensor>>) -> Result<Module> {
    let mut main = Graph::default();
    for (position, Arg { ty, name }) in args.into_iter().enumerate() {
        let name = name.unwrap_or_else(|| format!("arg{position}"));
        if main.arguments().iter().any(|&earlier| main[earlier].name() == Some(&name)) {
            return Err(error!(Argument, "two arguments are named {name:?}; rename one"));
        }
        main.add_argument(&name, ty?);
    }
    let (tracer, inputs) = (Rc::<Tracer>::default(), arguments(&main));
    let results = tracer.activate(|| tracer.within(&mut main, &inputs, &[], body))?;
    close(&mut main, results);
    Ok(Module { main, library: tracer.0.take().library })
}

impl Graph {
    /// Adds the ops that `body` calls, as tracing does, and gives the values that it returns. This is
    /// how a pass makes nodes with the typed functions.
    ///
    /// # Errors
    /// If `body` fails, or calls a stateful op or a function. The nodes that it added are then removed.
    pub fn build<const N: usize, R: Values>(
        &mut self,
        inputs: [ValueId; N],
        body: impl FnOnce([Tensor; N]) -> Result<R>,
    ) -> Result<Vec<ValueId>> {
        let (tracer, first) = (Rc::<Tracer>::default(), self.id_bound());
        let traced = tracer.activate(|| {
            tracer.within(self, &inputs, &[], |inputs| Ok(body(Values::from_tensors(inputs))?.into_tensors()))
        });
        let results = traced.and_then(|traced| match traced.last_effect {
            None if tracer.0.borrow().library.ids().len() == 0 => Ok(traced.results),
            _ => Err(error!(
                Graph,
                "`build` cannot order a stateful op or add a function; use `Graph::add` for that node"
            )),
        });
        results.inspect_err(|_| self.remove_from(first))
    }
}

fn arguments(graph: &Graph) -> Vec<ValueId> {
    graph.arguments().iter().map(|argument| argument.output(0)).collect()
}

/// What a closure left in its frame.
struct Traced {
    results: Vec<ValueId>,
    captures: Vec<ValueId>,
    last_effect: Option<NodeId>,
}

/// Each stateful node waits for the one before it, so the last stands for all.
fn close(graph: &mut Graph, traced: Traced) -> Vec<ValueId> {
    graph.set_results(&traced.results);
    graph.set_control_returns(
        traced
            .last_effect
            .map(|node| ControlReturn { name: "effects".to_owned(), node })
            .into_iter()
            .collect(),
    );
    traced.captures
}

impl Tracer {
    /// The tracer of this thread, if its ops are being recorded.
    pub fn current() -> Option<Rc<Self>> {
        staging::is_recording().then(|| CURRENT.with_borrow(Clone::clone))?
    }

    fn activate<T>(self: &Rc<Self>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Restore(Option<Rc<Tracer>>);

        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }

        let _restore = Restore(CURRENT.replace(Some(self.clone())));
        // The scope around a trace is no part of the function; that around each call is.
        Scope::current().on_any_device().enter::<T, ()>(|| staging::record(self.clone(), work))
    }

    /// Traces `body` into `graph`. `captures` become arguments whether or not it reads them.
    fn within(
        &self,
        graph: &mut Graph,
        inputs: &[ValueId],
        captures: &[ValueId],
        body: impl FnOnce(Vec<Tensor>) -> Result<Vec<Tensor>>,
    ) -> Result<Traced> {
        let depth = self.0.borrow().frames.len();
        if depth > MAX_CALL_DEPTH {
            return Err(error!(
                Trace,
                "conditions and loops nest more than {MAX_CALL_DEPTH} deep; use `while_loop` in place of recursion"
            ));
        }
        self.0.borrow_mut().frames.push(Frame { graph: std::mem::take(graph), ..Frame::default() });
        let run = || {
            let mut state = self.0.borrow_mut();
            captures.iter().for_each(|&outer| _ = state.capture(depth, outer));
            let inputs = inputs.iter().map(|&input| state.tensor(input)).collect::<Result<_>>();
            drop(state);
            body(inputs?)?.iter().map(|result| self.0.borrow_mut().value(result)).collect::<Result<Vec<_>>>()
        };
        // The frame must go even in a panic, which the trace around it may catch.
        let results = catch_unwind(AssertUnwindSafe(run));
        let frame = self.0.borrow_mut().frames.drain(depth..).next().expect("the frame was pushed above");
        *graph = frame.graph;
        let results = results.unwrap_or_else(|panic| resume_unwind(panic));
        // A made-up answer is the likely cause of any other error.
        frame.trace.misuse().map_or(Ok(()), |misuse| Err(misuse.clone()))?;
        let captures = frame.captures.into_iter().map(|(outer, _)| outer).collect();
        Ok(Traced { results: results?, captures, last_effect: frame.last_effect })
    }

    /// Traces a branch, or a part of a loop.
    pub fn region(
        &self,
        types: &[Type],
        captures: &[ValueId],
        body: impl FnOnce(Vec<Tensor>) -> Result<Vec<Tensor>>,
    ) -> Result<Region> {
        let mut graph = Graph::default();
        types
            .iter()
            .enumerate()
            .for_each(|(position, ty)| _ = graph.add_argument(&format!("carried{position}"), ty.clone()));
        let inputs = arguments(&graph);
        let traced = self.within(&mut graph, &inputs, captures, body)?;
        Ok(Region { captures: close(&mut graph, traced), graph })
    }

    fn record(&self, kind: NodeKind, inputs: &[Tensor], request: Option<&DeviceSpec>) -> Result<Vec<Tensor>> {
        let mut state = self.0.borrow_mut();
        let inputs = inputs.iter().map(|input| state.value(input)).collect::<Result<Vec<_>>>()?;
        state.add(kind, &inputs, request)
    }
}

impl State {
    fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a closure is being traced")
    }

    pub fn graph(&mut self) -> &Graph {
        &self.frame().graph
    }

    /// A stand-in for a value of the innermost graph.
    fn tensor(&mut self, value: ValueId) -> Result<Tensor> {
        let frame = self.frame();
        let ty = frame.graph.type_of(value);
        let shape: Vec<_> = ty.shape().iter().map(Extent::fixed).collect();
        frame.values.push(value);
        frame.trace.tensor(frame.values.len() as u64 - 1, ty.dtype(), &shape)
    }

    /// The depth of the frame that a traced tensor is of, and its value there.
    fn find(&self, tensor: &Tensor) -> Option<(usize, ValueId)> {
        let mut frames = self.frames.iter().enumerate().rev();
        frames.find_map(|(depth, frame)| Some((depth, frame.values[frame.trace.value_of(tensor)? as usize])))
    }

    /// The extent that a traced `i64` is known to equal.
    pub fn extent_in(&self, tensor: &Tensor) -> Option<Extent> {
        self.find(tensor).and_then(|(depth, value)| self.frames[depth].graph.extent_in(value).cloned())
    }

    /// The value in the innermost graph that `tensor` stands for.
    pub fn value(&mut self, tensor: &Tensor) -> Result<ValueId> {
        if !tensor.is_traced() {
            return Ok(self.frame().graph.add_constant(tensor.clone()));
        }
        let (depth, value) = self.find(tensor).ok_or_else(|| {
            error!(Trace, "a tensor comes from another trace, or from a branch or a loop that has ended; return it from there")
        })?;
        Ok((depth + 1..self.frames.len()).fold(value, |outer, depth| self.capture(depth, outer)))
    }

    /// The argument of the frame at `depth` that brings in a value of the one around it.
    fn capture(&mut self, depth: usize, outer: ValueId) -> ValueId {
        let [around, frame] = self.frames.get_disjoint_mut([depth - 1, depth]).expect("both frames are open");
        *frame.captured.entry(outer).or_insert_with(|| {
            let inner = add_capture(&mut frame.graph, &around.graph, outer);
            frame.captures.push((outer, inner));
            inner
        })
    }

    /// Adds a region to the library, with an argument for each of `captures`, which start with its own.
    pub fn finish(&mut self, mut region: Region, captures: &[ValueId]) -> FunctionId {
        for &outer in &captures[region.captures.len()..] {
            add_capture(&mut region.graph, self.graph(), outer);
        }
        self.library.add(region.graph)
    }

    pub fn import(&mut self, module: &Arc<Module>) -> FunctionId {
        let known = self.imported.iter().find(|(known, _)| Arc::ptr_eq(known, module)).map(|(_, id)| *id);
        known.unwrap_or_else(|| {
            let id = self.library.import(module);
            self.imported.push((module.clone(), id));
            id
        })
    }

    /// Adds a node that asks for `request`, or else for the scope's device.
    pub fn add(
        &mut self,
        kind: NodeKind,
        inputs: &[ValueId],
        request: Option<&DeviceSpec>,
    ) -> Result<Vec<Tensor>> {
        let frame = self.frames.last_mut().expect("a closure is being traced");
        // An eager view is not placed: it is wherever its tensor is.
        let is_placed = !matches!(kind, NodeKind::View(_));
        let id = frame.graph.add(kind, inputs, &self.library)?;
        if is_placed {
            frame
                .graph
                .set_request(id, request.cloned().unwrap_or_else(|| Scope::current().request().clone()));
            self.labels.iter().for_each(|label| frame.graph.add_label(id, label.clone()));
        }
        if frame.graph[id].is_stateful()
            && let Some(before) = frame.last_effect.replace(id)
        {
            frame.graph.add_control_edge(before, id);
        }
        frame.graph.outputs(id).map(|output| self.tensor(output)).collect()
    }
}

fn add_capture(graph: &mut Graph, around: &Graph, outer: ValueId) -> ValueId {
    let inner =
        graph.add_argument(&format!("captured{}", graph.arguments().len()), around.type_of(outer).clone());
    graph.set_extent_in(inner, around.extent_in(outer).cloned());
    inner
}

/// The results of a small call on real tensors. One that fails is left to the run, which may never reach it.
fn fold(call: &OpCall, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
    const SMALL_BYTES: usize = 1 << 16;
    let traits = &call.op().signature().traits;
    let is_small =
        |input: &Tensor| !input.is_traced() && !input.is_handle() && input.byte_len() <= SMALL_BYTES;
    if traits.stateful
        || traits.forwards
        || !inputs.iter().all(is_small)
        || call.result_bytes(inputs).ok()? > SMALL_BYTES
    {
        return None;
    }
    staging::quietly(|| call.run(inputs.iter().cloned(), None)).ok().map(|results| results.into_vec())
}

impl Recorder for Tracer {
    fn op(&self, call: OpCall, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let folded = self.0.borrow().folds.then(|| fold(&call, inputs)).flatten();
        folded.map_or_else(|| self.record(NodeKind::Op(call), inputs, None), Ok)
    }

    fn view(&self, view: ViewOp, inputs: &[Tensor]) -> Result<Tensor> {
        self.record(NodeKind::View(view), inputs, None).map(Values::from_tensors)
    }

    fn foreign(&self, op: &ForeignOp, inputs: &[&Tensor], results: usize) -> Result<Vec<Tensor>> {
        let region = fallback::Region::of(op.clone(), inputs.len(), results);
        self.record(
            NodeKind::Foreign(Arc::new(region)),
            &inputs.iter().copied().cloned().collect::<Vec<_>>(),
            None,
        )
    }

    fn transfer(&self, x: &Tensor, to: &DeviceSpec) -> Result<Tensor> {
        self.record(NodeKind::Transfer { input_of: None }, std::slice::from_ref(x), Some(to))
            .map(Values::from_tensors)
    }
}
