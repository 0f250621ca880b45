//! The mock's state, and the functions by which tests steer it.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{CStr, c_char};
use std::sync::{LazyLock, Mutex, MutexGuard};

use crate::kernels::{Function, Module};
use crate::memory::Allocation;
use crate::streams::{Mark, Stream, Work};

pub type Status<T = ()> = Result<T, i32>;

pub const INVALID_VALUE: i32 = 1;
pub const INVALID_HANDLE: i32 = 400;
const ILLEGAL_ADDRESS: i32 = 700;

thread_local! {
    /// The thread's context: 0, or the number of its device plus 1.
    pub static CURRENT: Cell<usize> = const { Cell::new(0) };
}

/// Objects by handle. No handle is 0, and none is given out twice.
pub struct Handles<T>(HashMap<usize, T>, usize);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self(HashMap::new(), 0)
    }
}

impl<T> Handles<T> {
    pub fn add(&mut self, object: T) -> usize {
        self.1 += 16;
        self.0.insert(self.1, object);
        self.1
    }

    pub fn get(&mut self, handle: usize) -> Status<&mut T> {
        self.0.get_mut(&handle).ok_or(INVALID_HANDLE)
    }

    pub fn all(&self) -> impl Iterator<Item = &T> {
        self.0.values()
    }

    pub fn remove(&mut self, handle: usize) -> Status<T> {
        self.0.remove(&handle).ok_or(INVALID_HANDLE)
    }
}

#[derive(Default)]
pub struct Machine {
    pub is_started: bool,
    pub streams: Handles<Stream>,
    /// Each with its device.
    pub events: Handles<(usize, Option<Mark>)>,
    pub modules: Handles<Module>,
    pub functions: Handles<Function>,
    /// Both recorded graphs and executable ones.
    pub graphs: Handles<Vec<Work>>,
    pub blas: Handles<crate::blas::Handle>,
    pub allocations: BTreeMap<usize, Allocation>,
    settings: HashMap<String, usize>,
    calls: HashMap<&'static str, usize>,
    /// By function: how many calls still succeed, and the status of the next.
    failures: HashMap<String, (usize, i32)>,
    /// After a crash, every call fails.
    has_crashed: bool,
}

impl Machine {
    /// What a test has set, or else what an A100 has, with less memory.
    pub fn setting(&self, name: &str) -> usize {
        let default = || match name {
            "gpus" => 2,
            "architecture" => 80,
            "multiprocessors" => 108,
            "memory" => 1 << 30,
            "memory pools" => 1,
            "NVRTC" => 130,
            _ => panic!("the mock has no setting {name:?}"),
        };
        self.settings.get(name).copied().unwrap_or_else(default)
    }

    /// The device of the thread's context.
    pub fn device(&self) -> Status<usize> {
        CURRENT.get().checked_sub(1).ok_or(201)
    }

    fn injected(&mut self, name: &str) -> Status {
        let Some((successes, status)) = self.failures.get_mut(name) else { return Ok(()) };
        if let Some(left) = successes.checked_sub(1) {
            *successes = left;
            return Ok(());
        }
        let status = *status;
        self.failures.remove(name);
        self.has_crashed |= status == ILLEGAL_ADDRESS;
        Err(status)
    }
}

fn lock() -> MutexGuard<'static, Machine> {
    static MACHINE: LazyLock<Mutex<Machine>> = LazyLock::new(Mutex::default);
    MACHINE.lock().unwrap()
}

pub fn call(name: &'static str, body: impl FnOnce(&mut Machine) -> Status) -> i32 {
    let machine = &mut *lock();
    *machine.calls.entry(name).or_default() += 1;
    let is_of_driver = name.starts_with("cu") && !name.starts_with("cublas");
    let status = match () {
        () if is_of_driver && !machine.is_started && !matches!(name, "cuInit" | "cuDriverGetVersion") => {
            Err(3)
        }
        () if is_of_driver && machine.has_crashed && !name.starts_with("cuCtx") => Err(ILLEGAL_ADDRESS),
        () => machine.injected(name).and_then(|()| body(machine)),
    };
    status.err().unwrap_or(0)
}

pub unsafe fn text<'a>(pointer: *const c_char) -> &'a str {
    unsafe { CStr::from_ptr(pointer) }.to_str().unwrap()
}

/// Changes a [setting](Machine::setting).
#[unsafe(no_mangle)]
unsafe extern "C" fn mock_set(name: *const c_char, value: usize) {
    let (name, mut machine) = (unsafe { text(name) }, lock());
    machine.setting(name);
    machine.settings.insert(name.to_owned(), value);
}

/// Makes one call of a function fail, after `successes` more that do not.
#[unsafe(no_mangle)]
unsafe extern "C" fn mock_fail(name: *const c_char, successes: usize, status: i32) {
    lock().failures.insert(unsafe { text(name) }.to_owned(), (successes, status));
}

/// How often a function has been called, or how much there is of `device bytes`, `pinned bytes`,
/// `graphs`, `modules`, `events`, `pending failures` or `calls` in all.
#[unsafe(no_mangle)]
unsafe extern "C" fn mock_count(name: *const c_char) -> usize {
    let machine = lock();
    match unsafe { text(name) } {
        "device bytes" => machine.allocated(|owner| owner.is_some()),
        "pinned bytes" => machine.allocated(|owner| owner.is_none()),
        "graphs" => machine.graphs.0.len(),
        "modules" => machine.modules.0.len(),
        "events" => machine.events.0.len(),
        "pending failures" => machine.failures.len(),
        "calls" => machine.calls.values().sum(),
        function => machine.calls.get(function).copied().unwrap_or(0),
    }
}
