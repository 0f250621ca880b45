//! Turns the nodes of a graph back into statements and expressions, over `Value`s.

use std::collections::HashSet;

use proc_macro2::{Literal as Token, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{BinOp, Ident};

use super::types::{index, tuple};
use crate::body::{Graph, Id, Literal, Operation};
use crate::model::Signature;

/// An expression deeper than this gets a variable, which keeps the code readable.
const MAX_DEPTH: usize = 6;

/// How tightly an expression holds together, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Bits,
    Sum,
    Product,
    Prefix,
    Atom,
}

#[derive(Clone)]
struct Expression {
    tokens: TokenStream,
    binding: Binding,
    depth: usize,
}

impl Expression {
    fn atom(tokens: impl ToTokens) -> Self {
        Self { tokens: tokens.into_token_stream(), binding: Binding::Atom, depth: 0 }
    }

    fn enclosed_unless(&self, is_tight: bool) -> TokenStream {
        let tokens = &self.tokens;
        if is_tight { quote!(#tokens) } else { quote!((#tokens)) }
    }
}

/// The code of one body.
pub(super) struct Code<'a> {
    pub signature: &'a Signature,
    pub graph: &'a Graph,
    domain: TokenStream,
    /// A variable for each node. No two are the same, so none is ever shadowed by another.
    pub names: Vec<Ident>,
}

impl<'a> Code<'a> {
    pub fn new(signature: &'a Signature, graph: &'a Graph, domain: TokenStream) -> Self {
        let mut taken = HashSet::from(["cx", "at"].map(str::to_owned));
        let names = graph.nodes.iter().enumerate().map(|(id, node)| {
            let span = within_macro(node.span);
            if let Some(name) = &node.name
                && taken.insert(name.unraw().to_string())
            {
                let mut name = name.clone();
                name.set_span(span);
                return name;
            }
            let mut name =
                node.name.as_ref().map_or_else(|| format!("v{id}"), |name| format!("{}_{id}", name.unraw()));
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            Ident::new(&name, span)
        });
        Self { signature, graph, domain, names: names.collect() }
    }

    /// The dtype of a node.
    pub fn ty(&self, id: Id) -> TokenStream {
        self.signature.ty(self.graph.nodes[id].ty)
    }

    /// The type of a node's variable.
    pub fn value_type(&self, id: Id) -> TokenStream {
        let (domain, ty) = (&self.domain, self.ty(id));
        quote!(__rt::Value<#domain, #ty>)
    }

    /// Binds each attribute that `cx` holds to its variable.
    pub fn attributes(&self) -> TokenStream {
        let ids = self.signature.inputs().count()..self.signature.parameters.len();
        let lines = ids.enumerate().map(|(position, id)| {
            let (name, ty, position) = (&self.names[id], self.ty(id), index(position));
            quote!(let #name = cx.attribute::<#ty>(#position);)
        });
        lines.collect()
    }

    /// The inside of a block whose value is `roots`. A node that `is_bound` has its variable already.
    pub fn block(&self, roots: &[Id], is_bound: impl Fn(Id) -> bool) -> TokenStream {
        let nodes = &self.graph.nodes;
        let is_leaf = |id: Id| is_bound(id) || matches!(nodes[id].operation, Operation::Parameter);
        let reached = self.graph.reach(roots, is_leaf);
        let computed = || (0..nodes.len()).filter(|&id| reached[id] && !is_leaf(id));
        let mut uses = vec![0usize; nodes.len()];
        for &id in computed().flat_map(|id| &nodes[id].operands).chain(roots) {
            uses[id] += 1;
        }

        let mut inlined: Vec<Option<Expression>> = vec![None; nodes.len()];
        let mut statements = TokenStream::new();
        let take = |inlined: &mut [Option<Expression>], id: Id| {
            inlined[id].take().unwrap_or_else(|| Expression::atom(&self.names[id]))
        };
        for id in computed() {
            let operands: Vec<_> =
                nodes[id].operands.iter().map(|&operand| take(&mut inlined, operand)).collect();
            let expression = self.expression(id, &operands);
            let is_tuple = matches!(nodes[id].operation, Operation::Call(_, Some(_)));
            if uses[id] == 1 && nodes[id].name.is_none() && expression.depth < MAX_DEPTH && !is_tuple {
                inlined[id] = Some(expression);
            } else {
                statements.extend(self.bind(id, &expression.tokens));
            }
        }
        let result = tuple(roots.iter().map(|&root| take(&mut inlined, root).tokens));
        quote!(#statements #result)
    }

    /// A `let` for one node, whose operands all have their variables.
    pub fn statement(&self, id: Id) -> TokenStream {
        let operands = &self.graph.nodes[id].operands;
        let operands: Vec<_> =
            operands.iter().map(|&operand| Expression::atom(&self.names[operand])).collect();
        self.bind(id, &self.expression(id, &operands).tokens)
    }

    fn bind(&self, id: Id, value: &TokenStream) -> TokenStream {
        let name = &self.names[id];
        match self.graph.nodes[id].operation {
            // So that rustc checks the length of the pattern that the user wrote.
            Operation::Call(_, Some(length)) => {
                let parts = (0..length).map(|_| quote!(_));
                quote_spanned!(name.span()=> let #name: (#(#parts,)*) = #value;)
            }
            _ => quote!(let #name = #value;),
        }
    }

    fn expression(&self, id: Id, operands: &[Expression]) -> Expression {
        let node = &self.graph.nodes[id];
        let (domain, ty, span) = (&self.domain, self.ty(id), within_macro(node.span));
        let receiver = operands.first().map(|first| first.enclosed_unless(first.binding == Binding::Atom));
        let arguments = operands.iter().map(|operand| &operand.tokens);
        let mut binding = Binding::Atom;
        let tokens = match (&node.operation, operands) {
            (Operation::Literal(Literal::Bool(value)), _) => {
                quote_spanned!(span=> __rt::constant::<#domain, bool>(#value))
            }
            (Operation::Literal(Literal::Int(value)), _) => {
                let value = Token::i128_unsuffixed(*value);
                quote_spanned!(span=> __rt::int::<#domain, #ty>(#value))
            }
            (Operation::Literal(Literal::Float(value)), _) => {
                // `Debug` writes 1e-30 with an exponent, where a `Literal` would write every zero.
                let magnitude = syn::LitFloat::new(&format!("{:?}", value.abs()), span);
                let sign = value.is_sign_negative().then(|| quote!(-));
                quote_spanned!(span=> __rt::float::<#domain, #ty>(#sign #magnitude))
            }
            (Operation::Constant(path), _) => quote_spanned!(span=> __rt::constant::<#domain, #ty>(#path)),
            (Operation::Unary(op), _) => {
                binding = Binding::Prefix;
                quote!(#op #receiver)
            }
            (Operation::Binary(op), [left, right]) => {
                binding = match op {
                    BinOp::Add(_) | BinOp::Sub(_) => Binding::Sum,
                    BinOp::Mul(_) | BinOp::Div(_) | BinOp::Rem(_) => Binding::Product,
                    _ => Binding::Bits,
                };
                let is_tight = |side: &Expression| {
                    side.binding >= Binding::Prefix || (binding != Binding::Bits && side.binding > binding)
                };
                let left = left
                    .enclosed_unless(is_tight(left) || (binding != Binding::Bits && left.binding == binding));
                let right = right.enclosed_unless(is_tight(right));
                quote!(#left #op #right)
            }
            (Operation::Method(method), _) => {
                let arguments = arguments.skip(1);
                quote_spanned!(span=> #receiver.#method(#(#arguments),*))
            }
            (Operation::Cast, _) => quote_spanned!(span=> #receiver.cast::<#ty>()),
            (Operation::Select, _) => quote_spanned!(span=> __rt::select(#(#arguments),*)),
            (Operation::Call(path, _), _) => {
                let arguments: Vec<_> = arguments.collect();
                call(path, &arguments, span)
            }
            (Operation::Field(position), _) => {
                let position = syn::Index { index: *position as u32, span };
                quote_spanned!(span=> #receiver.#position)
            }
            (Operation::Fold(method) | Operation::Split(method) | Operation::Join(method), _) => {
                quote!(cx.#method(#(#arguments),*))
            }
            (Operation::Len, _) => quote!(cx.len(#receiver)),
            (Operation::Position, _) => quote!(cx.position(#receiver)),
            (Operation::Parameter | Operation::Binary(_) | Operation::Invalid, _) => {
                self.names[id].to_token_stream()
            }
        };
        let depth = 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
        Expression { tokens, binding, depth }
    }
}

/// `op::<f32>(x)` becomes `op::body::<_, f32>(x)`: the hidden type is not generic, but its function is.
/// The hidden type that a call names, and the type arguments of its `body`.
pub(super) fn callee(path: &syn::Path) -> (syn::Path, Option<TokenStream>) {
    let mut path = path.clone();
    let types = match path.segments.last_mut().map(|last| std::mem::take(&mut last.arguments)) {
        Some(syn::PathArguments::AngleBracketed(list)) => {
            let types = list.args;
            Some(quote!(::<_, #types>))
        }
        _ => None,
    };
    (path, types)
}

fn call(path: &syn::Path, arguments: &[&TokenStream], span: Span) -> TokenStream {
    let (path, types) = callee(path);
    quote_spanned!(span=> #path::body #types(#(#arguments),*))
}

/// Points at the user's token, but resolves names as the rest of the generated code does.
pub(super) fn within_macro(span: Span) -> Span {
    Span::call_site().located_at(span)
}
