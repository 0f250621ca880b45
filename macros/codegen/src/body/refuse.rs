//! What to say about each piece of Rust that a body cannot hold.

use proc_macro2::Span;
use syn::Expr;
use syn::spanned::Spanned;

pub(super) const MACRO: &str =
    "a body cannot call macros; write the expression out, and debug it by printing what `eval` returns";

pub(super) const ASSIGNMENT: &str =
    "a body cannot assign here; bind the new value with `let`, which may reuse the name";

const LOOP: &str = "a body cannot loop; use a rowwise or reduce op to combine elements, or a general op";

/// Where to point, and what to write instead.
pub(super) fn explain(expr: &Expr) -> (Span, &'static str) {
    match expr {
        Expr::ForLoop(e) => (e.for_token.span, LOOP),
        Expr::While(e) => (e.while_token.span, LOOP),
        Expr::Loop(e) => (e.loop_token.span, LOOP),
        Expr::Break(e) => (e.break_token.span, LOOP),
        Expr::Continue(e) => (e.continue_token.span, LOOP),
        Expr::Assign(e) => (e.eq_token.span, ASSIGNMENT),
        Expr::Macro(e) => (e.mac.path.span(), MACRO),
        Expr::Match(e) => (e.match_token.span, "a body cannot hold `match`; use `if` and `else`"),
        Expr::Let(e) => (e.let_token.span, "a body cannot hold `if let`; compare with `==`"),
        Expr::Return(e) => (
            e.return_token.span,
            "a body cannot `return`; make this a branch of `if` and `else`, or the last expression",
        ),
        Expr::Closure(e) => {
            (e.inputs_begin.span, "a body cannot hold closures; declare a helper and call it")
        }
        Expr::Index(e) => (
            e.bracket_token.span.join(),
            "a body cannot index; use `halves`, `pairs` or `position` in a rowwise op, or write a general op",
        ),
        Expr::Reference(e) => (e.and_token.span, "a body has no references; remove the `&`"),
        Expr::Try(e) => (e.question_token.span, "nothing in a body can fail; remove the `?`"),
        Expr::Unsafe(e) => {
            (e.unsafe_token.span, "a body cannot hold `unsafe`; write a general op with its own kernel")
        }
        Expr::Array(_) | Expr::Repeat(_) => (expr.span(), "a body cannot hold arrays; use a tuple"),
        Expr::Range(e) => {
            (e.limits.span(), "a body cannot hold ranges; compare with `<` and `>=`, or use `clamp`")
        }
        Expr::Struct(e) => (
            e.path.span(),
            "a body cannot build structs; use a tuple (`Reduce { .. }` only ends a reduce op)",
        ),
        _ => (
            expr.span(),
            "a body cannot hold this; it has `let`, operators, `as`, `if`, maths methods and calls",
        ),
    }
}
