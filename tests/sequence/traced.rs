//! With symbolic extents, each op and plain function gives what it does eagerly.

use opsmith::prelude::*;

use crate::support::*;

#[test]
fn one_trace_serves_every_shape() -> Result<()> {
    type Body = fn(&Tensor, &Tensor) -> Result<Tensor>;
    let bodies: [Body; 13] = [
        |x, _| {
            let (x, offset) = (x.unsqueeze(0)?, x.dim(0)?.to_tensor()?);
            ops::attention(&x, &x, &x, None, &offset, None, 0.0, 0.0, true, -1, -1, false)
        },
        |x, _| ops::rotary_embedding(x, &x.narrow(2, 0, 1)?, &x.narrow(2, 1, 1)?, true),
        |x, row| {
            let w = row.expand([1, 16, 4])?;
            Ok(ops::lstm(x, &w, &w, None, None, None, None, None, "reverse", true, "", &[], &[], 0.0, false)?
                .0)
        },
        |x, _| {
            let (levels, _, zero) = ops::dynamic_quantize_linear(x)?;
            ops::matmul_integer(&levels, levels.transpose(1, 2)?, &zero, None)
        },
        |x, _| ops::quantize_linear(x, &x.slice_step(1, 0, i64::MAX, 2)?, None, 1, 2),
        |x, _| ops::einsum("aic,ajc->aij", &[x, x]).and_then(|square| ops::einsum("...ii->i", &[square])),
        |x, _| ops::trilu(x, 1, false),
        |x, _| ops::non_zero(ops::relu(x)?),
        |x, row| ops::layer_norm_from(x, row, Some(row), 1, 0.1),
        |x, row| ops::group_norm(&x.transpose(1, 2)?, row, row, 2, 0.1),
        |x, row| ops::instance_norm(&x.transpose(1, 2)?, row, row, 0.1),
        |x, _| ops::lp_normalize(&ops::mean_variance_norm(x, &[0, 2], 0.1)?, 1, 2),
        |x, _| ops::local_response_norm(x, 3, 0.1, 0.75, 1.0),
    ];
    let mut random = Random::new(1);
    for (index, body) in bodies.into_iter().enumerate() {
        println!("body {index}");
        let function =
            Function::trace([Arg::f32(["a", "b", "4"]), Arg::f32(["4"])], |[x, row]| body(&x, &row))?;
        for shape in [[2, 5, 4], [1, 1, 4], [3, 0, 4]] {
            let (x, row) = (random.reals(DType::F32, &shape)?, random.reals(DType::F32, &[4])?);
            let ([found], eager) = (function.call([&x, &row])?, body(&x, &row)?);
            assert_eq!(found.shape(), eager.shape());
            assert_close(&found, &values(&eager)?, 64.0, 1.0);
        }
    }
    Ok(())
}
