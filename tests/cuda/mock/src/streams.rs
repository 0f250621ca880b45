//! Streams, events and graphs.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::machine::{INVALID_HANDLE, INVALID_VALUE, Machine, Status};

const CAPTURE_UNSUPPORTED: i32 = 900;

#[derive(Clone)]
pub struct Work(Arc<dyn Fn(&mut Machine) + Send + Sync>);

impl Work {
    pub fn new(work: impl Fn(&mut Machine) + Send + Sync + 'static) -> Self {
        Self(Arc::new(work))
    }
}

/// A stream, and how much of its work comes first.
#[derive(Clone, Copy)]
pub struct Mark(usize, usize);

#[derive(Default)]
pub struct Stream {
    device: usize,
    waiting: VecDeque<Work>,
    done: usize,
    captured: Option<Vec<Work>>,
}

impl Machine {
    /// A stream of the thread's context.
    fn own_stream(&mut self, handle: usize) -> Status<&mut Stream> {
        let device = self.device()?;
        Some(self.streams.get(handle)?).filter(|stream| stream.device == device).ok_or(INVALID_HANDLE)
    }

    pub fn queue(&mut self, stream: usize, work: Work) -> Status {
        match self.own_stream(stream)? {
            Stream { captured: Some(captured), .. } => captured.push(work),
            stream => stream.waiting.push_back(work),
        }
        Ok(())
    }

    pub fn is_capturing(&self) -> bool {
        self.streams.all().any(|stream| stream.captured.is_some() && self.device() == Ok(stream.device))
    }

    /// The end of a stream that is not being captured.
    fn mark(&mut self, handle: usize) -> Status<Mark> {
        let stream = self.own_stream(handle)?;
        stream
            .captured
            .is_none()
            .then_some(Mark(handle, stream.done + stream.waiting.len()))
            .ok_or(CAPTURE_UNSUPPORTED)
    }

    /// The device whose pool serves a stream.
    pub fn pool_of(&mut self, stream: usize) -> Status<usize> {
        if self.setting("memory pools") == 0 {
            Err(801)
        } else {
            self.mark(stream).and_then(|_| self.device())
        }
    }

    fn run_to(&mut self, Mark(handle, end): Mark) {
        while let Ok(stream) = self.streams.get(handle)
            && stream.done < end
        {
            stream.done += 1;
            (stream.waiting.pop_front().unwrap().0)(self);
        }
    }
}

exports! {
    fn cuStreamCreate(machine, stream: *mut usize, flags: u32) {
        assert_eq!(flags, 1, "a stream must not wait for the default one");
        *stream = machine.streams.add(Stream { device: machine.device()?, ..Stream::default() });
        Ok(())
    }

    fn cuStreamDestroy_v2(machine, stream: usize) {
        let end = machine.mark(stream)?;
        machine.run_to(end);
        machine.streams.remove(stream).map(drop)
    }

    fn cuStreamSynchronize(machine, stream: usize) {
        machine.mark(stream).map(|end| machine.run_to(end))
    }

    fn cuStreamWaitEvent(machine, stream: usize, event: usize, _flags: u32) {
        let (_, mark) = *machine.events.get(event)?;
        machine.queue(stream, Work::new(move |machine| mark.into_iter().for_each(|mark| machine.run_to(mark))))
    }

    fn cuEventCreate(machine, event: *mut usize, _flags: u32) {
        *event = machine.events.add((machine.device()?, None));
        Ok(())
    }

    fn cuEventDestroy_v2(machine, event: usize) {
        machine.events.remove(event).map(drop)
    }

    fn cuEventRecord(machine, event: usize, stream: usize) {
        let (device, mark) = (machine.device()?, machine.mark(stream)?);
        Some(machine.events.get(event)?).filter(|event| event.0 == device).map(|event| event.1 = Some(mark)).ok_or(INVALID_HANDLE)
    }

    fn cuEventSynchronize(machine, event: usize) {
        let (_, mark) = *machine.events.get(event)?;
        mark.into_iter().for_each(|mark| machine.run_to(mark));
        Ok(())
    }

    fn cuStreamBeginCapture_v2(machine, stream: usize, mode: u32) {
        assert_eq!(mode, 2, "only a relaxed capture lets threads allocate meanwhile");
        machine.own_stream(stream)?.captured.replace(Vec::new()).map_or(Ok(()), |_| Err(401))
    }

    fn cuStreamEndCapture(machine, stream: usize, graph: *mut usize) {
        let captured = machine.own_stream(stream)?.captured.take().ok_or(401)?;
        *graph = machine.graphs.add(captured);
        Ok(())
    }

    fn cuGraphInstantiateWithFlags(machine, executable: *mut usize, graph: usize, flags: u64) {
        let work = Some(machine.graphs.get(graph)?.clone()).filter(|_| flags == 0).ok_or(INVALID_VALUE)?;
        *executable = machine.graphs.add(work);
        Ok(())
    }

    fn cuGraphLaunch(machine, executable: usize, stream: usize) {
        machine.graphs.get(executable)?.clone().into_iter().try_for_each(|work| machine.queue(stream, work))
    }

    fn cuGraphDestroy(machine, graph: usize) {
        machine.graphs.remove(graph).map(drop)
    }

    fn cuGraphExecDestroy(machine, executable: usize) {
        machine.graphs.remove(executable).map(drop)
    }
}
