//! Refuses code that is nested so deeply that parsing it would overflow the stack.

use proc_macro2::{TokenStream, TokenTree};

/// The most brackets around any token.
const MAX_BRACKETS: usize = 32;

/// The most operators, keywords and bracketed groups in a statement and those around it. A chain of
/// them is as deep a tree as brackets make.
const MAX_OPERATORS: usize = 400;

const KEYWORDS: [&str; 9] = ["as", "if", "match", "while", "for", "return", "break", "yield", "become"];

pub(crate) fn check(tokens: &TokenStream) -> syn::Result<()> {
    walk(tokens.clone(), 0, 0)
}

fn walk(tokens: TokenStream, brackets: usize, outer: usize) -> syn::Result<()> {
    let (mut operators, mut in_attribute) = (outer, false);
    for token in tokens {
        match &token {
            TokenTree::Punct(punct) if punct.as_char() == ';' => operators = outer,
            TokenTree::Punct(punct) if matches!(punct.as_char(), ',' | '#' | ':') => {}
            // Each line of documentation is an attribute.
            TokenTree::Group(_) if in_attribute => {}
            TokenTree::Punct(_) | TokenTree::Group(_) => operators += 1,
            TokenTree::Ident(word) => {
                operators += usize::from(KEYWORDS.iter().any(|keyword| word == keyword))
            }
            TokenTree::Literal(_) => {}
        }
        in_attribute = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '#');
        if operators > MAX_OPERATORS {
            let message = format!("this statement has over {MAX_OPERATORS} operators; split it with `let`");
            return Err(syn::Error::new(token.span(), message));
        }
        if let TokenTree::Group(group) = token {
            if brackets == MAX_BRACKETS {
                let message = format!("this is nested in over {MAX_BRACKETS} brackets; split it with `let`");
                return Err(syn::Error::new(group.span_open(), message));
            }
            walk(group.stream(), brackets + 1, operators)?;
        }
    }
    Ok(())
}
