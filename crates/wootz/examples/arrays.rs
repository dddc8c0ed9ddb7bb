//! Sorts, groups and ranks a table of sales on the best device.

use wootz::array::{Operation, Segments};
use wootz::{Device, ReduceOp, Tensor};

fn main() -> wootz::Result<()> {
    let device = Device::best()?;
    let stream = device.stream();
    let shops = Tensor::from_slice(stream, &[30_u32, 10, 30, 20, 10, 30], &[6])?;
    let prices = Tensor::from_slice(stream, &[5.0_f32, 2.0, 9.0, 4.0, 3.0, 7.0], &[6])?;

    // Each shop's sales side by side, and their total.
    let [shops, prices] = Operation::sort_by_key().run(stream, &[shops.view(), prices.view()])?;
    let sales = [shops.view(), prices.view()];
    let [names, totals, _count] = Operation::reduce_by_key(ReduceOp::Sum).run(stream, &sales)?;
    println!("shops {:?} took {:?}", names.to_vec::<u32>()?, totals.to_vec::<f32>()?);

    // The shops as segments, and the best sale of each.
    let [_, lengths, _count] = Operation::run_length_encode().run(stream, &[shops.view()])?;
    let sum = Operation::scan(ReduceOp::Sum);
    let [ends] = sum.run(stream, &[lengths.view()])?;
    let [begins] = sum.exclusive().run(stream, &[lengths.view()])?;
    let inputs = [prices.view(), begins.view(), ends.view()];
    let plan = Operation::top_k(1).segments(Segments::BeginsAndEnds).plan(&device, &inputs)?;
    println!("{plan}");
    let [best, _indices] = plan.run(stream, &inputs)?;
    assert_eq!(best.to_vec::<f32>()?, [3.0, 4.0, 9.0]);
    println!("their best sales were {:?}", best.to_vec::<f32>()?);
    Ok(())
}
