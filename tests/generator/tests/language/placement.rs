//! What a declaration tells the placer.

use opsmith::{Context, Device, Result, with_device};

use crate::{assert_holds, tensor};

for_both! {
    #[test]
    fn resources_host_memory_and_exemptions() -> Result<()> {
        let context = Context::builder().simulated_gpus(1).build()?;
        context.enter(|| {
            let (near, far) = (ops::new_counter(1)?, with_device("gpu", || ops::new_counter(10))?);
            assert!(far.device().is_simulated());
            assert_holds(&ops::count(&far, tensor(&[2i64]))?, &[12i64]);
            assert_eq!(ops::pass_on(&[near.handle(), far.handle()])?[1].device(), far.device());
            assert_eq!(context.counters().copies, 0);
            Ok(())
        })
    }

    #[test]
    fn preferences_and_flags() -> Result<()> {
        let context = Context::builder().simulated_gpus(1).prefer_gpu(true).build()?;
        context.enter(|| {
            let x = tensor(&[1]);
            assert!(ops::blank(&x)?.device().is_simulated());
            assert_eq!(context.counters().bytes, 1, "only the result is copied");
            assert_eq!(ops::plus(&x, &x)?.device(), Device::HOST);
            assert!(with_device("gpu", || ops::plus(&x, &x))?.device().is_simulated());
            assert!(ops::plus::def().signature().traits.commutative);
            Ok(())
        })
    }
}
