//! A rowwise op: one fused loop for each reduction and each output.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::code::Code;
use super::types::{index, tuple};
use super::{Function, Parts};
use crate::body::{Graph, Id, Operation};
use crate::model::{Form, Signature};

/// Where a node is computed.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// Nowhere: no output needs it.
    Unused,
    /// Once for the row, by a statement of its own. Inputs, `position` and splits are rows made so.
    Statement,
    /// Inside each loop that needs it.
    Fused,
    /// As a row expression, which a reduction, a split or an output walks.
    Lazy,
    /// In a loop of its own, into scratch memory, since it is costly and several loops read it.
    Kept,
}

/// The loops that read a node, each named by a number of its own.
#[derive(Clone, Copy, PartialEq)]
enum Readers {
    None,
    One(usize),
    Several,
}

impl Readers {
    fn add(&mut self, other: Self) {
        *self = match (*self, other) {
            (Self::None, only) | (only, Self::None) => only,
            (a, b) if a == b => a,
            _ => Self::Several,
        };
    }
}

fn places(graph: &Graph) -> Vec<Place> {
    let nodes = &graph.nodes;
    let is_tuple = |id: Id| {
        nodes[id..].iter().any(|node| matches!(node.operation, Operation::Field(_)) && node.operands[0] == id)
    };
    let mut is_costly: Vec<bool> = Vec::with_capacity(nodes.len());
    for node in nodes {
        let inherits =
            !matches!(node.operation, Operation::Position) && node.operands.iter().any(|&id| is_costly[id]);
        is_costly.push(node.is_row && (inherits || node.operation.is_costly()));
    }

    let reached = graph.reach(&graph.outputs, |_| false);
    let mut places = vec![Place::Unused; nodes.len()];
    let (mut readers, mut is_walked) = (vec![Readers::None; nodes.len()], vec![false; nodes.len()]);
    let mut loops = 0;
    let mut new_loop = || {
        loops += 1;
        Readers::One(loops)
    };
    for &output in &graph.outputs {
        readers[output].add(new_loop());
        is_walked[output] = true;
    }
    // From the outputs back, so that what is kept is the last value that the loops share.
    for (id, node) in nodes.iter().enumerate().rev().filter(|&(id, _)| reached[id]) {
        let is_given = match node.operation {
            Operation::Parameter | Operation::Position | Operation::Split(_) | Operation::Join(_) => true,
            Operation::Field(_) => matches!(nodes[node.operands[0]].operation, Operation::Split(_)),
            _ => !node.is_row,
        };
        places[id] = if is_costly[id] && readers[id] == Readers::Several && !is_tuple(id) {
            readers[id] = new_loop();
            Place::Kept
        } else if is_given {
            Place::Statement
        } else if is_walked[id] {
            Place::Lazy
        } else {
            Place::Fused
        };
        for &operand in &node.operands {
            let reader = match node.operation {
                Operation::Len | Operation::Position => Readers::None,
                _ if is_given => new_loop(),
                _ => readers[id],
            };
            readers[operand].add(reader);
            is_walked[operand] |= is_given;
        }
    }
    places
}

pub(super) fn parts(signature: &Signature, graph: &Graph) -> Parts {
    let (owner, generics, key) = (signature.owner(), signature.generics(), signature.key_type());
    let context = signature.type_parameter("C");
    let code = Code::new(signature, graph, quote!(#context::Domain));
    let (attributes, places) = (code.attributes(), places(graph));
    let inputs = signature.inputs().enumerate().map(|(id, (_, port))| {
        let (name, ty, position) = (&code.names[id], code.ty(id), index(id));
        let method = if port.form == Form::Row { quote!(row) } else { quote!(value) };
        quote!(let #name = cx.#method::<#ty>(#position);)
    });
    let statements = (signature.parameters.len()..graph.nodes.len()).map(|id| statement(&code, &places, id));
    let outputs = signature.outputs.iter().zip(&graph.outputs).enumerate().map(|(position, (port, &id))| {
        let (name, ty, position) = (&code.names[id], signature.element(&port.dtype), index(position));
        let method = if port.form == Form::Row { quote!(output) } else { quote!(per_row) };
        quote!(cx.#method::<#ty>(#position, #name);)
    });
    let items = quote! {
        impl #generics __rt::Rowwise<#key> for #owner {
            #[inline(always)]
            fn run<#context: __rt::RowContext>(cx: #context) {
                use __rt::Lazy as _;
                #(#inputs)*
                #attributes
                #(#statements)*
                #(#outputs)*
            }
        }
    };
    Parts { methods: eval(signature).into_token_stream(), items }
}

fn statement(code: &Code<'_>, places: &[Place], id: Id) -> TokenStream {
    let (nodes, name) = (&code.graph.nodes, &code.names[id]);
    let is_rearranged = match nodes[id].operation {
        Operation::Join(_) => true,
        Operation::Field(_) => matches!(nodes[nodes[id].operands[0]].operation, Operation::Split(_)),
        _ => false,
    };
    match places[id] {
        Place::Unused | Place::Fused => TokenStream::new(),
        Place::Statement => code.statement(id),
        Place::Lazy => lazy(code, places, id),
        Place::Kept => {
            let row = if is_rearranged { code.statement(id) } else { lazy(code, places, id) };
            quote!(#row let #name = cx.keep(#name);)
        }
    }
}

/// Binds `root` to a row expression over the rows that have variables.
fn lazy(code: &Code<'_>, places: &[Place], root: Id) -> TokenStream {
    let is_bound = |id: Id| id != root && places[id] != Place::Fused;
    let reached = code.graph.reach(&[root], is_bound);
    let rows = (0..root).filter(|&id| reached[id] && is_bound(id) && code.graph.nodes[id].is_row);
    let rows: Vec<_> = rows.map(|id| &code.names[id]).collect();
    let length = match &rows[..] {
        [row] => quote!(#row.length()),
        _ => quote!(__rt::common([#(#rows.length()),*])),
    };
    let (name, block) = (&code.names[root], code.block(&[root], is_bound));
    quote! {
        let #name = __rt::lazy(#length, #[inline(always)] move |at| {
            #(let #rows = #rows.at(at);)*
            #block
        });
    }
}

pub(super) fn eval(signature: &Signature) -> Function {
    let (generics, key) = (signature.generics(), signature.key_type());
    let (parameters, tensors): (Vec<_>, Vec<_>) = signature
        .inputs()
        .map(|(name, port)| match (port.form, signature.element(&port.dtype)) {
            (Form::Row, ty) => (quote!(#name: &[#ty]), quote!(__rt::Tensor::from_slice(#name))),
            (_, ty) => (quote!(#name: #ty), quote!(__rt::Tensor::scalar(#name))),
        })
        .unzip();
    let parameters = parameters.into_iter().chain(signature.attribute_parameters());
    let (names, attributes) = (signature.output_names(), signature.attribute_values());
    let (types, results): (Vec<_>, Vec<_>) = (signature.outputs.iter().zip(&names))
        .map(|(port, name)| match (port.form, signature.element(&port.dtype)) {
            (Form::Row, ty) => (quote!(::std::vec::Vec<#ty>), quote!(#name.to_vec()?)),
            (_, ty) => (ty, quote!(#name.item()?)),
        })
        .unzip();
    let (types, results, count) = (tuple(types), tuple(results), index(names.len()));
    Function {
        header: quote! {
            /// Runs the body on one row of plain numbers.
            pub fn eval #generics(#(#parameters),*) -> __rt::Result<#types>
        },
        block: quote! {
                let [#(#names),*] = __rt::eval_rowwise::<Self, #key, #count>(&[#(#tensors),*], #attributes)?;
                ::core::result::Result::Ok(#results)
        },
    }
}
