//! A reduce op: its four parts, as closures.

use quote::{ToTokens, quote};

use super::code::Code;
use super::types::tuple;
use super::{Function, Parts};
use crate::body::{Graph, Id};
use crate::model::Signature;

pub(super) fn parts(signature: &Signature, graph: &Graph) -> Parts {
    let Some(reduction) = &graph.reduction else { return Parts::default() };
    let (owner, generics, key) = (signature.owner(), signature.generics(), signature.key_type());
    let context = signature.type_parameter("C");
    let code = Code::new(signature, graph, quote!(#context::Domain));
    let pattern = |ids: &[Id]| tuple(ids.iter().map(|&id| &code.names[id]));
    let block = |roots: &[Id]| code.block(roots, |_| false);

    let (attributes, input, input_type) = (code.attributes(), &code.names[0], code.value_type(0));
    let (index, count) = (&code.names[reduction.index], &code.names[reduction.count]);
    let [left, right, state] = [&reduction.left, &reduction.right, &reduction.state].map(|ids| pattern(ids));
    let [each, start, combine, finish] =
        [&reduction.each, &reduction.start, &reduction.combine, &graph.outputs].map(|ids| block(ids));
    let output = signature.element(&signature.outputs[0].dtype);
    let items = quote! {
        impl #generics __rt::Reduction<#key> for #owner {
            #[inline(always)]
            fn run<#context: __rt::ReduceContext>(cx: #context) {
                #attributes
                cx.reduce::<_, _, #output>(
                    #[inline(always)] |#input: #input_type, #index| { #each },
                    { #start },
                    #[inline(always)] |#left, #right| { #combine },
                    #[inline(always)] |#state, #count| { #finish },
                );
            }
        }
    };
    Parts { methods: eval(signature).into_token_stream(), items }
}

/// `None` only for a stub with no input or no output.
pub(super) fn eval(signature: &Signature) -> Option<Function> {
    let ((input, port), output) = (signature.inputs().next()?, signature.outputs.first()?);
    let (element, output) = (signature.element(&port.dtype), signature.element(&output.dtype));
    let (generics, key) = (signature.generics(), signature.key_type());
    let (parameters, attributes) = (signature.attribute_parameters(), signature.attribute_values());
    Some(Function {
        header: quote! {
            /// Reduces plain numbers.
            pub fn eval #generics(#input: &[#element], #(#parameters),*) -> __rt::Result<#output>
        },
        block: quote!(__rt::eval_reduce::<Self, #key>(__rt::Tensor::from_slice(#input), #attributes)?.item()),
    })
}
