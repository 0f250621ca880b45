//! Device names: TensorFlow's grammar, and the short forms.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

/// A kind of device.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceType {
    /// `CPU`, in any case.
    Cpu,
    /// `GPU` or `CUDA`, in any case.
    Gpu,
    /// Any other name, which is case-sensitive and matches no device.
    Other(Arc<str>),
}

impl DeviceType {
    fn known(name: &str) -> Option<Self> {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        if is("cpu") { Some(Self::Cpu) } else { (is("gpu") || is("cuda")).then_some(Self::Gpu) }
    }
}

impl fmt::Display for DeviceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "CPU",
            Self::Gpu => "GPU",
            Self::Other(name) => name,
        })
    }
}

/// A pattern over devices. Each of its five fields may be unset, and the default sets none.
///
/// ```
/// # use opsmith_types::DeviceSpec;
/// let spec: DeviceSpec = "cuda:1".parse()?;
/// assert_eq!(spec.to_string(), "/device:GPU:1");
/// assert!(spec.matches(&"/job:localhost/device:GPU:1".parse()?));
/// # Ok::<(), opsmith_types::DeviceSpecError>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct DeviceSpec {
    job: Option<Arc<str>>,
    replica: Option<u32>,
    task: Option<u32>,
    device_type: Option<DeviceType>,
    id: Option<u32>,
}

/// Text that is no device name, or two names that cannot be merged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceSpecError(String);

impl fmt::Display for DeviceSpecError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for DeviceSpecError {}

fn clash<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_some() && b.is_some() && a != b
}

impl DeviceSpec {
    /// The spec that sets only a type, and perhaps an id.
    pub const fn new(device_type: DeviceType, id: Option<u32>) -> Self {
        Self { job: None, replica: None, task: None, device_type: Some(device_type), id }
    }

    /// The full name of a device of this process.
    pub fn local(device_type: DeviceType, id: u32) -> Self {
        let (job, device) = (Some("localhost".into()), Self::new(device_type, Some(id)));
        Self { job, replica: Some(0), task: Some(0), ..device }
    }

    /// The job, if it is set.
    pub fn job(&self) -> Option<&str> {
        self.job.as_deref()
    }

    /// The replica, if it is set.
    pub fn replica(&self) -> Option<u32> {
        self.replica
    }

    /// The task, if it is set.
    pub fn task(&self) -> Option<u32> {
        self.task
    }

    /// The type, if it is set.
    pub fn device_type(&self) -> Option<&DeviceType> {
        self.device_type.as_ref()
    }

    /// The number of the device among those of its type, if it is set.
    pub fn id(&self) -> Option<u32> {
        self.id
    }

    /// Whether no field is set, so that every device matches.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether the job, the replica and the task allow a device of this process.
    pub fn is_local(&self) -> bool {
        self.job().is_none_or(|job| job == "localhost")
            && [self.replica, self.task].iter().all(|number| number.is_none_or(|number| number == 0))
    }

    /// The same job, replica and task, with the type and the id unset.
    #[must_use]
    pub fn any_device(&self) -> Self {
        Self { device_type: None, id: None, ..self.clone() }
    }

    /// Whether each field that is set here is set to the same in `other`.
    pub fn matches(&self, other: &Self) -> bool {
        other.or(self) == *other && self.is_compatible(other)
    }

    /// Whether no field is set differently in the two.
    pub fn is_compatible(&self, other: &Self) -> bool {
        self.clashing_field(other).is_none()
    }

    /// The fields of both.
    ///
    /// # Errors
    /// If a field is set differently in the two.
    pub fn merge(&self, other: &Self) -> Result<Self, DeviceSpecError> {
        match self.clashing_field(other) {
            None => Ok(self.or(other)),
            Some(field) => Err(DeviceSpecError(format!(
                "`{self}` and `{other}` differ in their {field}; make them agree, or leave it out of one"
            ))),
        }
    }

    /// As [`merge`](Self::merge), but two types unset the type and the id, and two ids unset the id.
    ///
    /// # Errors
    /// If the jobs, the replicas or the tasks differ.
    pub fn merge_softly(&self, other: &Self) -> Result<Self, DeviceSpecError> {
        if !self.any_device().is_compatible(other) {
            return self.merge(other);
        }
        let merged = self.or(other);
        Ok(if clash(&self.device_type, &other.device_type) {
            merged.any_device()
        } else {
            Self { id: merged.id.filter(|_| !clash(&self.id, &other.id)), ..merged }
        })
    }

    /// This spec, with each field that `inner` sets replaced. An id does not outlive a change of type.
    #[must_use]
    pub fn overlaid(&self, inner: &Self) -> Self {
        if clash(&self.device_type, &inner.device_type) {
            inner.or(&self.any_device())
        } else {
            inner.or(self)
        }
    }

    fn or(&self, other: &Self) -> Self {
        Self {
            job: self.job.as_ref().or(other.job.as_ref()).cloned(),
            replica: self.replica.or(other.replica),
            task: self.task.or(other.task),
            device_type: self.device_type().or(other.device_type()).cloned(),
            id: self.id.or(other.id),
        }
    }

    fn clashing_field(&self, other: &Self) -> Option<&'static str> {
        let fields = [
            ("job", clash(&self.job, &other.job)),
            ("replica", clash(&self.replica, &other.replica)),
            ("task", clash(&self.task, &other.task)),
            ("type", clash(&self.device_type, &other.device_type)),
            ("id", clash(&self.id, &other.id)),
        ];
        fields.into_iter().find_map(|(name, differs)| differs.then_some(name))
    }

    /// Reads what stands between two slashes.
    fn set(&mut self, segment: &str) -> Result<(), String> {
        match segment.split_once(':') {
            Some(("job", job)) => self.job = name(job)?.map(Arc::from),
            Some(("replica", replica)) => self.replica = number(replica)?,
            Some(("task", task)) => self.task = number(task)?,
            Some(("device", device)) => {
                let (device_type, id) = device.split_once(':').unwrap_or((device, "*"));
                let named =
                    |name: &str| DeviceType::known(name).unwrap_or_else(|| DeviceType::Other(name.into()));
                (self.device_type, self.id) = (name(device_type)?.map(named), number(id)?);
            }
            Some((name, id)) if let Some(known) = DeviceType::known(name) => {
                (self.device_type, self.id) = (Some(known), number(id)?);
            }
            _ if segment.is_empty() => return Err("nothing follows one of its slashes".to_owned()),
            _ => {
                return Err(format!(
                    "{segment:?} is none of `job:`, `replica:`, `task:`, `device:`, `cpu:` and `gpu:`"
                ));
            }
        }
        Ok(())
    }

    fn read(text: &str) -> Result<Self, String> {
        let mut spec = Self::default();
        match text.strip_prefix('/') {
            Some("") => {}
            Some(segments) => segments.split('/').try_for_each(|segment| spec.set(segment))?,
            None if text.is_empty() => {}
            None => {
                let (name, id) = text.split_once(':').unwrap_or((text, "*"));
                let known =
                    DeviceType::known(name).ok_or("it starts with none of `/`, `cpu`, `gpu` and `cuda`")?;
                spec = Self::new(known, number(id)?);
            }
        }
        Ok(spec)
    }
}

fn name(text: &str) -> Result<Option<&str>, String> {
    let is_name = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|next| next.is_ascii_alphanumeric() || next == '_');
    match text {
        "*" => Ok(None),
        _ if is_name => Ok(Some(text)),
        _ => Err(format!("{text:?} is not `*`, or a letter and then letters, digits and `_`")),
    }
}

fn number(text: &str) -> Result<Option<u32>, String> {
    match text.parse() {
        _ if text == "*" => Ok(None),
        Ok(number) if !text.starts_with('+') => Ok(Some(number)),
        _ => Err(format!("{text:?} is not `*` or a number from 0 to {}", u32::MAX)),
    }
}

impl FromStr for DeviceSpec {
    type Err = DeviceSpecError;

    fn from_str(text: &str) -> Result<Self, DeviceSpecError> {
        Self::read(text).map_err(|cause| {
            DeviceSpecError(format!(
                "{text:?} is not a device name: {cause}; write it as \"cpu\", \"gpu:1\" or \"/job:localhost/device:GPU:1\""
            ))
        })
    }
}

/// Prints the full form. An id without a type is left out.
impl fmt::Display for DeviceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id.map_or("*".to_owned(), |id| id.to_string());
        let segments = [
            self.job().map(|job| format!("/job:{job}")),
            self.replica.map(|replica| format!("/replica:{replica}")),
            self.task.map(|task| format!("/task:{task}")),
            self.device_type().map(|device_type| format!("/device:{device_type}:{id}")),
        ];
        f.pad(&segments.into_iter().flatten().collect::<String>())
    }
}

impl fmt::Debug for DeviceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}
