//! Device names: parsing, printing, matching, merging and order.

use fastrand::Rng;
use opsmith::prelude::*;
use opsmith::{DeviceType, device};

use crate::support::*;

#[track_caller]
fn spec(text: &str) -> DeviceSpec {
    text.parse().unwrap()
}

#[test]
fn names_print_in_full_form() {
    for (text, printed) in [
        ("", ""),
        ("/", ""),
        ("/gpu:*/job:*/replica:4", "/replica:4/device:GPU:*"),
        ("/device:CPU:1/task:3/replica:2/job:a_9", "/job:a_9/replica:2/task:3/device:CPU:1"),
        ("/job:a/job:B", "/job:B"),
        ("/task:1/task:*", ""),
        ("/gpu:1/device:CPU", "/device:CPU:*"),
        ("/CPU:2", "/device:CPU:2"),
        ("/device:gpu:0", "/device:GPU:0"),
        ("/device:tpu:007", "/device:tpu:7"),
        ("/device:*:3", ""),
        ("cpu", "/device:CPU:*"),
        ("Gpu:1", "/device:GPU:1"),
        ("cuda:4294967295", "/device:GPU:4294967295"),
    ] {
        assert_eq!(spec(text).to_string(), printed, "{text}");
    }
    assert_eq!(spec("/device:*:3").id(), Some(3));
    assert_ne!(spec("/device:tpu"), spec("/device:TPU"));
    assert_ne!(spec("/job:a"), spec("/job:A"));
}

#[test]
fn malformed_names_are_refused() {
    let texts = "/job:9 /task:-2 /tpu:3 /gpu: /gpu:3/x /gpu /gpu:0/ // /job: /job:_a /job:é /task:+1 /task:1x \
                 /replica:4294967296 /device: /device:GPU: /device:GPU:0:1 junk tpu:0 gpu: gpu:0/task:1 job:a";
    for text in texts.split(' ').chain([" cpu", "cpu "]) {
        let error = text.parse::<DeviceSpec>().unwrap_err().to_string();
        assert!(error.starts_with(&format!("{text:?} is not a device name: ")), "{error}");
    }
}

#[test]
fn merging() {
    for (a, b, strict, soft) in [
        ("/gpu:1", "/gpu:*", Some("/gpu:1"), Some("/gpu:1")),
        ("/gpu:1", "/gpu:2", None, Some("/gpu:*")),
        ("/gpu:*", "/cpu:1", None, Some("")),
        ("/job:a/gpu:1", "/task:2/cpu:1", None, Some("/job:a/task:2")),
        ("/job:a", "/job:b", None, None),
        ("/replica:0", "/replica:1", None, None),
        ("/task:0/gpu:0", "/task:1/cpu:0", None, None),
    ] {
        assert_eq!(spec(a).merge(&spec(b)).ok(), strict.map(spec), "{a} {b}");
        assert_eq!(spec(a).merge_softly(&spec(b)).ok(), soft.map(spec), "{a} {b}");
    }
}

#[test]
fn devices_sort_by_type_and_then_by_number() -> Result<()> {
    let context = Context::builder().cpus(2).simulated_gpus(11).build()?;
    let devices = context.devices();
    let expected = (0..11).map(|id| format!("simulated GPU:{id}")).chain([CPU0.into(), CPU1.into()]);
    assert!(devices.is_sorted() && devices.iter().copied().map(name).eq(expected), "{devices}");
    assert_eq!(devices[10].to_string(), "simulated /job:localhost/replica:0/task:0/device:GPU:10");
    assert_eq!(Device::HOST.to_string(), "/job:localhost/replica:0/task:0/device:CPU:0");
    assert_eq!(devices.matching(&spec("/device:*:1")).map(name).collect::<Vec<_>>(), [GPU1, CPU1]);
    Ok(())
}

#[test]
fn a_checked_literal_is_the_parsed_one() {
    assert_eq!(device!("cuda:1"), DeviceSpec::new(DeviceType::Gpu, Some(1)));
    assert_eq!(device!("/job:a/device:*:2"), spec("/job:a/device:*:2"));
}

/// The five fields as text, which is the model that specs are held against.
type Fields = [Option<&'static str>; 5];

fn random_spec(rng: &mut Rng) -> (Fields, DeviceSpec) {
    let values = [["localhost", "b"], ["0", "1"], ["0", "1"], ["CPU", "GPU"], ["0", "10"]];
    let fields = values.map(|values| rng.choice(values).filter(|_| rng.bool()));
    (fields, from_fields(fields, rng))
}

fn from_fields(fields: Fields, rng: &mut Rng) -> DeviceSpec {
    let [job, replica, task, kind, id] = fields.map(|field| field.unwrap_or("*"));
    let mut segments = [
        format!("/job:{job}"),
        format!("/replica:{replica}"),
        format!("/task:{task}"),
        format!("/device:{kind}:{id}"),
    ];
    rng.shuffle(&mut segments);
    spec(&segments.concat())
}

#[test]
fn random_specs_follow_the_model() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..5000 {
        let ((x, a), (y, b)) = (random_spec(rng), random_spec(rng));
        let printed = if x[3].is_none() { a.any_device() } else { a.clone() };
        assert_eq!(spec(&a.to_string()), printed);

        let clashes: [_; 5] = std::array::from_fn(|i| x[i].is_some() && y[i].is_some() && x[i] != y[i]);
        assert_eq!(a.matches(&b), (0..5).all(|i| x[i].is_none() || x[i] == y[i]), "{x:?} {y:?}");
        assert_eq!(a.is_compatible(&b), !clashes.contains(&true));

        let mut united: Fields = std::array::from_fn(|i| x[i].or(y[i]));
        assert_eq!(a.merge(&b).ok(), a.is_compatible(&b).then(|| from_fields(united, rng)));
        united[3] = united[3].filter(|_| !clashes[3]);
        united[4] = united[4].filter(|_| !clashes[3] && !clashes[4]);
        assert_eq!(
            a.merge_softly(&b).ok(),
            (!clashes[..3].contains(&true)).then(|| from_fields(united, rng))
        );
        assert!(b.matches(&a.overlaid(&b)));
        assert!(Device::HOST.is_matched_by(&a) == a.matches(&Device::HOST.spec()));
    }
}

#[test]
fn random_text_is_refused_or_prints_as_a_name() {
    let rng = &mut Rng::with_seed(2);
    let pieces = ["/", ":", "*", "0", "12", "/job:", "/task:", "/device:", "gpu", "CPU", "x", "é", "-"];
    let mut accepted = 0;
    for _ in 0..20_000 {
        let text: String = (0..rng.usize(1..6)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        if let Ok(parsed) = text.parse::<DeviceSpec>() {
            assert_eq!(spec(&parsed.to_string()).to_string(), parsed.to_string(), "{text}");
            accepted += 1;
        }
    }
    assert!((500..10_000).contains(&accepted), "{accepted}");
}
