//! Adds a pass and, in `ops.toml`, a rewrite. Both then apply to every function in the program.
//!
//! ```text
//! cargo run --example passes
//! ```

use opsmith::graph::pass::{Changed, PassContext};
use opsmith::pass;
use opsmith::prelude::*;

opsmith::include_ops!();

/// Turns a division by a constant into a product with its reciprocal, which `fold` then computes once.
#[pass(name = "div-to-mul", stage = pre_placement, phase = 15)]
fn div_to_mul(cx: &mut PassContext, #[option(default = 4096)] max_elements: usize) -> Result<Changed> {
    let mut changed = false;
    for id in cx.graph.order()? {
        let node = cx.graph[id].clone();
        if let &[x, divisor] = node.inputs()
            && node.kind().op() == Some(ops::div::def())
            && cx.graph.is_pure(id)
            && cx
                .graph
                .constant(divisor)
                .is_some_and(|divisor| divisor.dtype().is_float() && divisor.len() <= max_elements)
        {
            let product = cx.graph.build([x, divisor], |[x, divisor]| x * ops::recip(divisor))?[0];
            cx.graph.place_like(product.node, &node);
            cx.graph.replace_uses(id.output(0), product)?;
            cx.graph.remove(id);
            changed = true;
        }
    }
    Ok(changed.into())
}

fn gated() -> Result<Function> {
    let args = ["gate", "up"].map(|name| Arg::f32(["batch", "4"]).named(name));
    Function::trace(args, |[gate, up]| (&gate * ops::sigmoid(&gate)? * up)? / 3.0)
}

fn main() -> Result<()> {
    let function = gated()?;
    let (optimized, report) = function.optimize()?;
    println!("As traced:\n{function}\n\nAfter the passes:\n{optimized}\n\n{report}\n");

    // This runs it before and after each pass, and would name one that changed the result.
    let x = Tensor::from_vec(vec![1.0f32, -2.0, 3.0, 4.0], [1, 4])?;
    println!("{}", function.check_passes(&[&x, &x], Default::default())?[0]);
    Ok(())
}

#[test]
fn both_apply() -> Result<()> {
    let text = gated()?.optimize()?.0.to_string();
    assert!(
        text.contains("fused{swiglu, mul}") && !text.contains("div") && !text.contains("recip"),
        "{text}"
    );
    main()
}
