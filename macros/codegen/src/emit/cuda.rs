//! CUDA C kernels: their entry in the registry, and the checks of their arguments.

use opsmith_types::DType;
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

use super::code::within_macro;
use super::kernel::{expected_attributes, unshadowed};
use super::types::{self, index};
use super::{Parts, private, table};
use crate::model::{Cuda, CudaKernel, Form, Op, Signature};

/// The op's `run_launch`. It takes a launch function as a pointer, so that a mismatch shows both signatures.
pub(super) fn matcher(signature: &Signature) -> Parts {
    let inputs = signature.inputs().enumerate().map(|(position, (name, port))| {
        let on_host = signature.traits.host_memory.iter().any(|(listed, _)| name.unraw() == listed);
        let (view, required, optional) = match on_host {
            true => (quote!(__rt::AnyView<'a>), quote!(input_host), quote!(optional_host)),
            false => (quote!(&'a __rt::GpuView), quote!(input), quote!(optional)),
        };
        let position = index(position);
        match port.form {
            Form::Optional => (quote!(::core::option::Option<#view>), quote!(call.#optional(#position))),
            Form::Variadic => (quote!(&'a [__rt::GpuView]), quote!(call.variadic(#position))),
            _ => (view, quote!(call.#required(#position))),
        }
    });
    let attributes = expected_attributes(signature).map(|attribute| (attribute.ty, attribute.value));
    let outputs = (0..signature.outputs.len()).map(index);
    let outputs = outputs.map(|position| (quote!(&'a __rt::GpuView), quote!(call.output(#position))));
    let (types, values): (Vec<_>, Vec<_>) = inputs.chain(attributes).chain(outputs).unzip();
    let methods = quote! {
        /// Calls a launch function with the arguments of `call`.
        #[inline(always)]
        pub fn run_launch(
            launch: for<'a> fn(&'a mut dyn __rt::Gpu, #(#types),*) -> __rt::Result<()>,
            gpu: &mut dyn __rt::Gpu,
            call: &__rt::GpuCall<'_>,
        ) -> __rt::Result<()> {
            launch(gpu, #(#values?),*)
        }
    };
    Parts { methods, ..Parts::default() }
}

/// The kernel that a general op names with `unsafe_cuda`.
pub(super) fn own(op: &Op, cuda: &Cuda) -> TokenStream {
    let owner = op.signature.owner();
    register(&owner, cuda, &op.dtypes, 0, quote!(<#owner as __rt::Op>::SIGNATURE.source))
}

/// What `#[kernel]` adds beside a launch function or a constant.
pub(crate) fn registration(kernel: &CudaKernel) -> TokenStream {
    let CudaKernel { name, op, dtypes, priority, cuda } = kernel;
    let check = quote_spanned! {within_macro(op.span())=>
        const _: () = ::core::assert!(
            <#op as __rt::Op>::TAKES_CUDA,
            "CUDA C is for a general op that has no `run`, no resource, and no output or list in `host_memory`",
        );
    };
    let entry = register(&quote!(#op), cuda, dtypes, *priority, table::source(name));
    private(quote!(#check #entry))
}

fn register(
    op: &TokenStream,
    cuda: &Cuda,
    dtypes: &[DType],
    priority: i32,
    location: TokenStream,
) -> TokenStream {
    let (source, dtypes) = (&cuda.source, dtypes.iter().map(|&dtype| types::dtype(dtype)));
    let (launch, check) = match &cuda.launch {
        Some(path) => {
            let function = unshadowed(path);
            let [gpu, call] = ["__gpu", "__call"].map(|name| syn::Ident::new(name, Span::call_site()));
            let run = quote_spanned!(within_macro(path.span())=> #op::run_launch(#function, #gpu, #call));
            (quote!(Some(|#gpu, #call| #run)), quote!())
        }
        None => {
            let check = quote_spanned! {within_macro(cuda.span)=>
                #[allow(long_running_const_eval)]
                const _: () = if let ::core::option::Option::Some(message) = __rt::check_entry(__SOURCE, &<#op as __rt::Op>::SIGNATURE) {
                    ::core::panic!("{}", message.text())
                };
            };
            (quote!(None), check)
        }
    };
    quote! {
        const __SOURCE: &str = #source;
        #check

        #[::opsmith::__private::linkme::distributed_slice(::opsmith::__private::CUDA_KERNELS)]
        #[linkme(crate = ::opsmith::__private::linkme)]
        static __CUDA: __rt::CudaKernel = __rt::CudaKernel {
            op: #op::def,
            dtypes: &[#(#dtypes),*],
            priority: #priority,
            location: #location,
            source: __SOURCE,
            launch: ::core::option::Option::#launch,
        };
    }
}
