//! What a declaration records, and the places where one can stand.

use opsmith::prelude::*;
use opsmith_generator_tests::{attributes, manifest};

use crate::{assert_holds, tensor};

#[test]
fn both_front_ends_register_the_same_signatures() {
    let of = |module: &str| -> Vec<_> {
        let all = opsmith::op::all().into_iter().map(|op| op.signature());
        let own =
            all.filter(|op| op.module == format!("opsmith_generator_tests::{module}") && op.name != "gated");
        own.map(|op| {
            (
                op.to_string(),
                op.kind,
                op.traits,
                op.doc,
                op.attributes.iter().map(|spec| spec.default).collect::<Vec<_>>(),
            )
        })
        .collect()
    };
    assert_eq!(of("attributes"), of("manifest"));
    assert_eq!(of("manifest").len(), 29);
}

#[test]
fn both_front_ends_trace_to_the_same_programs() {
    macro_rules! compare {
        ($($op:ident)*) => {$(
            assert_eq!(attributes::$op::trace::<f32>().to_string(), manifest::$op::trace::<f32>().to_string());
        )*};
    }
    compare!(leaky_mish sorted finite uniforms rms_norm softmax ramp rotate total power_mean argmax);
    let program = attributes::dequantize::trace().to_string();
    assert!(program.contains("attribute zero"), "{program}");
}

#[test]
fn a_signature_keeps_docs_defaults_and_its_place() {
    let (by_attribute, by_manifest) =
        (attributes::mish::def().signature(), manifest::mish::def().signature());
    assert_eq!(by_attribute.doc, "Mish.\n\nIt calls a helper.");
    assert!(by_attribute.source.contains("attributes.rs:"), "{}", by_attribute.source);
    assert_eq!(by_manifest.source, "ops.toml:13");
    let defaults: Vec<_> =
        attributes::describe::def().signature().attributes.iter().map(|a| a.default).collect();
    assert_eq!(defaults, [Some("&[-1, 2]"), None, Some(r#""a \"b\"""#)]);
}

#[test]
fn a_feature_gates_the_whole_op() {
    assert_eq!(opsmith::op::all().iter().any(|op| op.name() == "gated"), cfg!(feature = "absent"));
}

#[test]
fn an_op_can_be_local_and_call_another_crate() -> Result<()> {
    #[helper]
    fn halve<T: Float>(x: T) -> T {
        x / 2
    }

    #[doc = concat!("From ", "a macro.")]
    #[op(elementwise, dtypes(f32))]
    fn local<T: Float>(x: T) -> T {
        halve(attributes::leaky_mish(x, 0.5)) + halve::<f64>(1.0) as T
    }

    assert_holds(&local(tensor(&[-8.0f32]))?, &[-1.5f32]);
    assert_eq!((halve(3.0f32), local::def().signature().doc), (1.5, "From a macro."));
    Ok(())
}

#[test]
fn a_macro_can_declare_ops() -> Result<()> {
    macro_rules! binary {
        ($name:ident: $dtype:ty, |$a:ident, $b:ident| $formula:expr) => {
            #[op(elementwise)]
            fn $name($a: Elem<$dtype>, $b: Elem<$dtype>) -> $dtype {
                $formula * 2
            }
        };
    }
    binary!(doubled_sum: i32, |a, b| a + b);
    assert_holds(&doubled_sum(tensor(&[1]), 2)?, &[6]);
    Ok(())
}
