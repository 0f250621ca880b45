//! Pipeline text, and the options in it.

extern crate opsmith_rewrite_fixture as opsmith;

use std::cell::RefCell;

use opsmith::graph::pass::{self, Changed, Config, PassContext};
use opsmith::graph::{Arg, Function};
use opsmith::ops::neg;
use opsmith::{Context, DeviceSpec, Result, pass, with_device};
use proptest::prelude::*;

thread_local! {
    static SEEN: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

const LIMIT: u8 = 4;

/// Logs its options.
#[pass(name = "scalars", stage = manual, alias = "old-scalars")]
fn scalars(
    _: &mut PassContext,
    /// Where.
    #[option(default = "cpu")]
    default_device: DeviceSpec,
    #[option(default = false)] r#loop: bool,
    #[option(default = LIMIT)] limit: u8,
    #[option(default = -0.5)] scale: f64,
) -> Result<Changed> {
    SEEN.with_borrow_mut(|seen| seen.push(format!("{default_device} {loop} {limit} {scale}", loop = r#loop)));
    Ok(Changed::No)
}

/// Logs its options.
#[pass(name = "lists", stage = manual)]
fn lists(
    _: &mut PassContext,
    #[option(default = [1, -2])] sizes: Vec<i32>,
    #[option(default = [])] words: Vec<String>,
    #[option(default = ["gpu:1"])] devices: Vec<DeviceSpec>,
) -> Result<Changed> {
    SEEN.with_borrow_mut(|seen| seen.push(format!("{sizes:?} {words:?} {}", devices.len())));
    Ok(Changed::No)
}

/// Logs its option.
#[pass(name = "say", stage = manual)]
fn say(_: &mut PassContext, #[option] text: String) -> Result<Changed> {
    SEEN.with_borrow_mut(|seen| seen.push(text));
    Ok(Changed::No)
}

/// The names of the steps.
fn ran(text: &str) -> Vec<&'static str> {
    let function = Function::trace([Arg::f32([1])], |[x]| neg(&x)).unwrap();
    let report = function.with_config(Config::new().pipeline(text).unwrap()).optimize().unwrap().1;
    report.rows.iter().map(|row| row.name).collect()
}

fn seen(text: &str) -> String {
    SEEN.take();
    ran(text);
    SEEN.take().join("|")
}

#[test]
fn passes_run_left_to_right_and_may_repeat() {
    assert_eq!(ran("dce,cse , dce"), ["dce", "cse", "dce", "place", "partition"]);
    assert_eq!(ran("place,old-scalars{}"), ["place", "scalars", "partition"]);
    assert_eq!(ran(" builtin.module( func.func(cse, func(dce)), module(), fold )"), ran("cse,dce,fold"));
    for empty in ["", " \n", "module()"] {
        assert_eq!(ran(empty), ["place", "partition"]);
    }
    let default = [
        "inline",
        "fold",
        "simplify",
        "rewrite",
        "cse",
        "dce",
        "place",
        "gather-fallbacks",
        "fuse",
        "partition",
    ];
    assert_eq!(ran("default"), default);
    assert_eq!(ran("tf-simple-device-assignment{default-device=cpu},default")[1..], default);
}

#[test]
fn options_are_typed_and_have_defaults() {
    assert_eq!(seen("scalars,lists"), "/device:CPU:* false 4 -0.5|[1, -2] [] 1");
    assert_eq!(
        seen("scalars{ default-device=gpu:1  loop limit='7' scale={1e3} }"),
        "/device:GPU:1 true 7 1000"
    );
    assert_eq!(
        pass::all().unwrap().iter().find(|pass| pass.name == "scalars").unwrap().options[0].doc,
        "Where."
    );
}

#[test]
fn commas_separate_items_and_quotes_or_braces_protect() {
    assert_eq!(seen("lists{sizes=3,4 devices=}"), "[3, 4] [] 0");
    assert_eq!(seen("lists{sizes={3, 4} words='a,b',{c d},e}"), r#"[3, 4] ["a,b", "c d", "e"] 1"#);
    assert_eq!(
        seen(r#"say{text="a }) 'b"},say{text={x=1 {y}}},say{text=a,b},say{text=}"#),
        "a }) 'b|x=1 {y}|a,b|"
    );
}

#[test]
fn every_mistake_fails_before_anything_runs() {
    let deep = "func(".repeat(100_000);
    for (text, expected) in [
        ("cse,dcee", "5: there is no pass `dcee`; did you mean `dce`?"),
        (
            "scalars{default_device=cpu}",
            "1: `scalars`: there is no option `default_device`; did you mean `default-device`?",
        ),
        ("cse{a=1}", "1: `cse`: there is no option `a`, nor any other; remove it"),
        (
            "scalars{limit=256}",
            "1: `scalars`: `limit`: \"256\" is not of type `u8`; write a whole number from 0 to 255",
        ),
        ("scalars{loop=true,limit=1}", "write `true` or `false` (spaces separate options, not commas)"),
        ("scalars{default-device=gpu:x}", "1: `scalars`: `default-device`: "),
        ("lists{sizes=1,,2}", "`sizes`: \"\" is not of type `i32`"),
        ("scalars{limit = 1}", "`limit` needs a value; write `limit=value` with no spaces"),
        ("scalars{limit=1 limit=2}", "`limit` is given twice; remove one"),
        ("say", "1: `say`: `text` has no default; add `{text=..}`"),
        ("place{a=1}", "1: `place` takes no options; remove the braces"),
        ("scalars{limit=1", "1: a `{` is never closed; add a `}`"),
        ("say{text='a}", "1: a `'` is never closed; add a `'`"),
        ("cse}", "4: expected `,` between passes, found `}`"),
        ("func(cse", "9: expected `,`, or the `)` that closes `func(`"),
        ("cse)", "4: a `)` closes nothing; remove it"),
        ("cse,", "5: expected the name of a pass"),
        ("cse dce", "5: expected `,` between passes, found `d`"),
        ("fnuc(cse)", "1: there is no anchor `fnuc`; did you mean `func`?"),
        ("cse(a=1)", "1: `cse` is a pass; put its options in braces"),
        ("func(module(cse))", "6: a function holds no module"),
        (&deep, "81: anchors nest more than 16 deep; remove some"),
    ] {
        let message = Config::new().pipeline(text).unwrap_err().to_string();
        assert!(
            message.starts_with("in the pipeline, at character ") && message.contains(expected),
            "{message}"
        );
    }
}

#[test]
fn the_default_device_goes_to_each_op_that_has_no_request() -> Result<()> {
    Context::builder().simulated_gpus(1).build()?.enter(|| {
        let function = Function::trace([Arg::f32([1])], |[x]| {
            let open = neg(&x)?;
            with_device("cpu", || neg(&open))
        })?;
        let requests = |text| -> Result<Vec<_>> {
            let main = function.with_config(Config::new().pipeline(text)?).optimize()?.0.main;
            Ok(main.nodes().take(3).map(|(_, node)| node.request().clone()).collect())
        };
        let (none, cpu, gpu) = (DeviceSpec::default(), "cpu".parse::<DeviceSpec>()?, "gpu".parse()?);
        assert_eq!(
            requests("simple-device-assignment{default-device=gpu},cse,dce")?,
            [none.clone(), gpu, cpu.clone()]
        );
        assert_eq!(requests("func.func(simple-device-assignment)")?, [none, cpu.clone(), cpu]);
        Ok(())
    })
}

fn fragments() -> impl Strategy<Value = String> {
    let words = "cse,say,lists,func,module,default,place,text=,sizes=,words=,(,),{,},=,',\",1,-,é,\u{2003}, ";
    let fragments: Vec<_> = words.split(',').chain([","]).collect();
    prop::collection::vec(prop::sample::select(fragments), 0..16).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_refused_with_a_place_or_runs(
        text in prop_oneof![".*", fragments(), fragments().prop_map(|inner| format!("lists{{words={inner}}}"))]
    ) {
        match Config::new().pipeline(&text) {
            Ok(_) => prop_assert_eq!(ran(&text).pop(), Some("partition")),
            Err(error) => prop_assert!(error.to_string().starts_with("in the pipeline, at character ")),
        }
    }

    #[test]
    fn quoted_text_arrives_as_it_is(text in "[^\"]{0,12}") {
        prop_assert_eq!(seen(&format!("func(say{{text=\"{text}\"}})")), text);
    }
}
