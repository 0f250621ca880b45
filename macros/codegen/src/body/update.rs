//! The body of an elementwise op that updates its inputs: `*x = ..;` and `*x += ..;`.

use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Block, Expr, ExprBinary, ExprUnary, Ident, Stmt, Token, UnOp};

use super::{Body, Id, Value};
use crate::model::{Form, Port};
use crate::syntax::bare;

/// What `*name` is called in the scope, where no `let` can hide it.
fn place(name: &Ident) -> String {
    format!("*{}", name.unraw())
}

/// The place and the new value of an assignment.
fn assignment(expr: &Expr) -> Option<(&Expr, Expr)> {
    let binary = match bare(expr) {
        Expr::Assign(assign) => return Some((&assign.left, (*assign.right).clone())),
        Expr::Binary(binary) => binary,
        _ => return None,
    };
    let span = binary.op.span();
    macro_rules! plain {
        ($($compound:ident $variant:ident $token:tt,)*) => {
            match binary.op {
                $(BinOp::$compound(_) => BinOp::$variant(Token![$token](span)),)*
                _ => return None,
            }
        };
    }
    let op = plain! {
        AddAssign Add +, SubAssign Sub -, MulAssign Mul *, DivAssign Div /, RemAssign Rem %,
        BitAndAssign BitAnd &, BitOrAssign BitOr |, BitXorAssign BitXor ^, ShlAssign Shl <<, ShrAssign Shr >>,
    };
    Some((&binary.left, Expr::Binary(ExprBinary { op, ..binary.clone() })))
}

impl<'a> Body<'a> {
    /// Lowers the block, and gives the last value of each updated input.
    pub(super) fn updates(&mut self, block: &Block) -> Vec<Id> {
        let signature = self.signature;
        let updated = || signature.inputs().enumerate().filter(|(_, (_, port))| port.form == Form::InPlace);
        self.scope.extend(updated().map(|(id, (name, _))| (place(name), Value::One(id))));
        for statement in &block.stmts {
            match statement {
                Stmt::Expr(expr, _) if let Some((target, value)) = assignment(expr) => {
                    self.assign(target, &value)
                }
                other => self.statement(other),
            }
        }
        updated().filter_map(|(_, (name, _))| self.current(name)).collect()
    }

    fn assign(&mut self, target: &Expr, value: &Expr) {
        let Some((name, port)) =
            (if let Expr::Unary(unary) = bare(target) { self.updated_input(unary) } else { None })
        else {
            return self.report.on(
                target,
                "only a `&mut` input can be assigned, as in `*x = ..`; bind other values with `let`",
            );
        };
        let (id, ty) = (self.operand(value), self.spec_type(&port.dtype));
        let id = self.coerce(id, ty, value.span());
        // Rust dereferences the receiver of a method by itself, so the bare name follows too.
        self.scope.extend([place(name), name.unraw().to_string()].map(|key| (key, Value::One(id))));
    }

    fn updated_input(&self, unary: &ExprUnary) -> Option<(&'a Ident, &'a Port)> {
        let (UnOp::Deref(_), Expr::Path(path)) = (&unary.op, bare(&unary.expr)) else { return None };
        let wanted = path.path.get_ident()?.unraw();
        self.signature.inputs().find(|(name, port)| name.unraw() == wanted && port.form == Form::InPlace)
    }

    fn current(&self, name: &Ident) -> Option<Id> {
        match self.scope.iter().rfind(|(key, _)| *key == place(name))? {
            (_, Value::One(id)) => Some(*id),
            _ => None,
        }
    }

    /// The value of `*x`, if `x` is an updated input.
    pub(super) fn updated_value(&self, unary: &ExprUnary) -> Option<Id> {
        self.current(self.updated_input(unary)?.0)
    }
}
