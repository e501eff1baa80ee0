//! The `#[spider]` attribute. Spiders use it through `wasmcrawl_sdk`.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::quote;
use syn::{Error, FnArg, ImplItem, ImplItemFn, ItemImpl, Type, parse_macro_input};

/// Makes an `impl Spider for …` block the plugin's spider.
///
/// Each method in the block that takes `&Response` or `&Failure` and then `&mut Output` is a
/// callback or an errback. `Self::its_name` is then a value that a request can name, so a wrong
/// name or a wrong type of state does not compile. `self.its_name(…)` still calls it.
#[proc_macro_attribute]
pub fn spider(_: TokenStream, block: TokenStream) -> TokenStream {
    expand(parse_macro_input!(block as ItemImpl)).unwrap_or_else(Error::into_compile_error).into()
}

struct Handler {
    method: ImplItemFn,
    is_errback: bool,
    state: Option<Type>,
}

fn refers_to(argument: Option<&&Type>, name: &str) -> bool {
    let Some(Type::Reference(reference)) = argument else { return false };
    matches!(&*reference.elem, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

fn handler(method: &ImplItemFn) -> Result<Option<Handler>, Error> {
    let types: Vec<&Type> = (method.sig.inputs.iter())
        .filter_map(|argument| match argument {
            FnArg::Typed(typed) => Some(&*typed.ty),
            FnArg::Receiver(_) => None,
        })
        .collect();
    let is_errback = refers_to(types.first(), "Failure");
    if !is_errback && !refers_to(types.first(), "Response") {
        return Ok(None);
    }
    if method.sig.receiver().is_none() || !refers_to(types.get(1), "Output") || types.len() > 3 {
        let shape = "a callback takes `&mut self`, `&Response`, `&mut Output` and at most one value of state; \
                     helpers go in an `impl` block of their own";
        return Err(Error::new_spanned(&method.sig, shape));
    }
    Ok(Some(Handler { method: method.clone(), is_errback, state: types.get(2).map(|state| (*state).clone()) }))
}

fn expand(mut block: ItemImpl) -> Result<Tokens, Error> {
    let mut handlers = Vec::new();
    let mut hooks = Tokens::new();
    let spider = block.self_ty.clone();
    for item in std::mem::take(&mut block.items) {
        if let ImplItem::Fn(method) = &item {
            if let Some(handler) = handler(method)? {
                handlers.push(handler);
                continue;
            }
            if method.sig.ident == "should_follow" {
                hooks.extend(quote!(::wasmcrawl_sdk::__private::link_filter::__export_link_filter!(__Plugin with_types_in ::wasmcrawl_sdk::__private::link_filter);));
            }
        }
        block.items.push(item);
    }

    let names: Vec<String> = handlers.iter().map(|handler| handler.method.sig.ident.to_string()).collect();
    let methods = handlers.iter().map(|handler| &handler.method);
    let declarations = handlers.iter().map(declaration);
    let constants = handlers.iter().map(constant);
    let arms = handlers.iter().map(arm);
    Ok(quote! {
        #block

        // An inherent constant and a trait's method may share a name: a path finds the constant,
        // and a method call finds the method.
        trait __Handlers { #(#declarations)* }

        impl __Handlers for #spider { #(#methods)* }

        #[allow(non_upper_case_globals, dead_code)]
        impl #spider { #(#constants)* }

        impl ::wasmcrawl_sdk::__private::Dispatch for #spider {
            const HANDLERS: &[&str] = &[#(#names),*];

            fn dispatch(
                &mut self,
                name: &str,
                state: &str,
                event: ::wasmcrawl_sdk::__private::Event<'_>,
                out: &mut ::wasmcrawl_sdk::Output,
            ) -> ::core::option::Option<::wasmcrawl_sdk::Result<()>> {
                match (name, event) {
                    #(#arms)*
                    _ => ::core::option::Option::None,
                }
            }
        }

        const _: () = {
            type __Plugin = ::wasmcrawl_sdk::__private::Plugin<#spider>;
            ::wasmcrawl_sdk::__private::bindings::__export_spider!(__Plugin with_types_in ::wasmcrawl_sdk::__private::bindings);
            #hooks
        };
    })
}

/// A trait's declaration may not hold patterns such as `(id, name): (u64, String)`.
fn declaration(handler: &Handler) -> Tokens {
    let mut signature = handler.method.sig.clone();
    for argument in &mut signature.inputs {
        if let FnArg::Typed(typed) = argument {
            *typed.pat = syn::parse_quote!(_);
        }
    }
    quote!(#signature;)
}

fn constant(handler: &Handler) -> Tokens {
    let name = &handler.method.sig.ident;
    let text = name.to_string();
    let kind = if handler.is_errback { quote!(::wasmcrawl_sdk::Errback) } else { quote!(::wasmcrawl_sdk::Callback) };
    let needs = handler.state.as_ref().map(|state| quote!(<::wasmcrawl_sdk::Needs<#state>>));
    quote!(const #name: #kind #needs = #kind::__named(#text);)
}

fn arm(handler: &Handler) -> Tokens {
    let name = &handler.method.sig.ident;
    let text = name.to_string();
    let variant = if handler.is_errback { quote!(Failure) } else { quote!(Response) };
    let call = match handler.state {
        Some(_) => {
            quote!(::wasmcrawl_sdk::__private::state(state).and_then(|state| __Handlers::#name(self, event, out, state)))
        }
        None => quote!(__Handlers::#name(self, event, out)),
    };
    quote!((#text, ::wasmcrawl_sdk::__private::Event::#variant(event)) => ::core::option::Option::Some(#call),)
}
