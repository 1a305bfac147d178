//! Workgroups that wait for each other give the same bits as two reads, and as workgroups that give up at once.

use anyhow::{Result, ensure};
use rand::SeedableRng;
use rand_pcg::Pcg64;
use vkreduce_api::{Operator, Slot, Type};
use vkreduce_tensor::Array;

use crate::harness::choices::{Choice, Choices, need_pass};
use crate::harness::memory::OUTPUT_POISON;
use crate::harness::model::integers;
use crate::harness::{Case, Skip, Suite, context, random_array, reals};

const TWO_READS: &str = "split_chunks=1";
const WAITS: &str = "polls=200";
const NEVER_WAITS: &str = "polls=0";

/// A chunk of three tiles keeps only two, and reads the third again.
const ON_THE_BOARD: &str = "waiting_workgroups=64,ahead_bytes=50000,resident_bytes=128,resident_half_bytes=128,\
                            resident_affine_bytes=128,resident_affine_half_bytes=128";

/// The output of the second run of one binding, which writes over its input. The first must leave the board clear.
fn twice_in_place(case: &Case) -> Result<Vec<u8>> {
    let input = case.arrays[&Slot::Input].bytes();
    let buffer = context().upload(&vec![0; input.len()])?;
    let others = case.arrays.iter().filter(|(slot, _)| **slot != Slot::Input);
    let others: Vec<_> =
        others.map(|(&slot, array)| Ok((slot, context().upload(array.bytes())?))).collect::<Result<_>>()?;
    let mut buffers = vec![(Slot::Input, &buffer), (Slot::Output, &buffer)];
    buffers.extend(others.iter().map(|(slot, buffer)| (*slot, buffer)));
    let binding = case.prepare()?.bind(&buffers)?;
    context().run(&[&binding])?;
    buffer.write(0, input)?;
    context().run(&[&binding])?;
    Ok(buffer.download()?)
}

fn check(case: Case, order: &str, choice: Choice) -> Result<()> {
    let forced = |schedule: &str| case.clone().forced(&format!("{ON_THE_BOARD},{order},{schedule}"));
    let read_twice = forced(TWO_READS).run()?;
    case.compare(&read_twice)?;
    let bits = read_twice[&Slot::Output].bytes();
    for schedule in [WAITS, NEVER_WAITS] {
        let case = forced(schedule);
        let choices = Choices::of(&case.prepare()?)?;
        choices.need(Choice::UsesBoard).and(choices.need(choice))?;
        ensure!(case.run()?[&Slot::Output].bytes() == bits, "other bits with {schedule}");
        ensure!(twice_in_place(&case)? == bits, "other bits in place with {schedule}");
    }
    Ok(())
}

/// The order is the planner's own.
fn check_resident(case: Case) -> Result<()> {
    let has_room = Choices::of(&case.clone().forced("lanes=256").prepare()?)?.has(Choice::Lanes(256));
    ensure!(has_room, Skip("the planner keeps rows in registers only with workgroups of 256".into()));
    check(case, "resident_chunks=2", Choice::ResidentTiles)
}

/// The last workgroup of a reduction gathers the partials, and leaves the board clear for the next run.
fn check_gathering(operator: Operator, dtype: Type, schedule: &str) -> Result<()> {
    const ORDER: &str = "lanes=32,tile_steps=4,chunk_tiles=1";
    let input = random_array(&mut Pcg64::seed_from_u64(5), dtype, &[11, 7001]);
    let in_two_passes = Case::new(operator, input.clone(), &[1]).forced(&format!("{ORDER},split_chunks=1"));
    let outputs = in_two_passes.run()?;
    in_two_passes.compare(&outputs)?;
    let bits = outputs[&Slot::Output].bytes();

    let operation =
        in_two_passes.forced(&format!("{ORDER},gathering_workgroups=999,{schedule}")).prepare()?;
    Choices::of(&operation)?.need(Choice::UsesBoard)?;
    let source = context().upload(&vec![0; input.bytes().len()])?;
    let target = context().allocate(bits.len() as u64)?;
    let binding = operation.bind(&[(Slot::Input, &source), (Slot::Output, &target)])?;
    context().run(&[&binding])?;
    source.write(0, input.bytes())?;
    context().run(&[&binding])?;
    ensure!(target.download()? == bits, "other bits through the board");
    Ok(())
}

/// There are several groups of chunks.
fn check_scan(operator: Operator, dtype: Type, tiles: usize) -> Result<()> {
    let input = reals(dtype, &[3, 23_001], |index| 1.0 + (index as f64).sin() / 64.0);
    let order = format!("scan_looks_back=1,scan_workgroup=32,scan_few_chunks=1,scan_chunk_tiles={tiles}");
    let waits = Case::new(operator, input, &[1]).forced(&order);
    need_pass(&waits.prepare()?, "LooksBack")?;
    let outputs = waits.run()?;
    waits.compare(&outputs)?;
    for case in [waits.clone().forced(&format!("{order},scan_polls=0")), waits] {
        let bits = outputs[&Slot::Output].bytes();
        ensure!(case.run()?[&Slot::Output].bytes() == bits, "other bits with {}", case.force);
        ensure!(twice_in_place(&case)? == bits, "other bits in place with {}", case.force);
    }
    Ok(())
}

/// Chunks past a length take no part in a run, which must leave the board clear all the same.
fn check_changing_lengths(operator: Operator, forced: &str) -> Result<()> {
    const EXTENT: usize = 23_000;
    let run_of = |(run, length): (usize, usize)| {
        let input = reals(Type::Float32, &[2, EXTENT as i64], |index| ((index * (run + 1)) as f64).sin());
        let lengths = integers(Type::Int32, &[2, 1], [length as i128, EXTENT as i128]);
        Case::new(operator, input, &[1]).with(Slot::Lengths, lengths).forced(forced)
    };
    let runs =
        Vec::from_iter([EXTENT, 300, EXTENT, 0, EXTENT, 4096, EXTENT].into_iter().enumerate().map(run_of));
    let (operation, row_bytes) = (runs[0].prepare()?, 4 * EXTENT as u64);
    let (input, output, lengths) =
        (context().allocate(2 * row_bytes)?, context().allocate(2 * row_bytes)?, context().allocate(8)?);
    let binding =
        operation.bind(&[(Slot::Input, &input), (Slot::Lengths, &lengths), (Slot::Output, &output)])?;
    for case in &runs {
        input.write(0, case.arrays[&Slot::Input].bytes())?;
        lengths.write(0, case.arrays[&Slot::Lengths].bytes())?;
        output.write(0, &vec![OUTPUT_POISON; 2 * row_bytes as usize])?;
        context().run(&[&binding])?;
        let results = Array::new(Type::Float32, vec![2, EXTENT as i64], output.download()?)?;
        case.compare(&[(Slot::Output, results)].into())?;
    }
    Ok(())
}

pub fn add(suite: &mut Suite) {
    use Operator::*;
    for polls in [0, 200] {
        let scan = format!("scan_looks_back=1,scan_workgroup=32,scan_chunk_tiles=1,scan_polls={polls}");
        let softmax = format!("{ON_THE_BOARD},lanes=64,tile_steps=4,chunk_tiles=2,polls={polls}");
        for (operator, forced) in [(CumSum, scan), (Softmax, softmax)] {
            let name = format!("waiting/{operator}/changing_lengths/{polls}");
            suite.add(name, move || check_changing_lengths(operator, &forced));
        }
    }
    for (operator, dtype, tiles) in [
        (CumSum, Type::Float32, 1),
        (CumSum, Type::Float32, 4),
        (CumProd, Type::Float32, 2),
        (CumSum, Type::Int64, 4),
    ] {
        suite.add(format!("waiting/{operator}/{dtype}/{tiles}"), move || check_scan(operator, dtype, tiles));
    }
    for (operator, dtype) in
        [(Sum, Type::Float32), (ArgMax, Type::Float16), (LogSumExp, Type::Float32), (Max, Type::Int64)]
    {
        suite.add(format!("waiting/{operator}/{dtype}"), move || {
            [WAITS, NEVER_WAITS]
                .into_iter()
                .try_for_each(|schedule| check_gathering(operator, dtype, schedule))
        });
    }
    for (operator, dtype, length) in [
        (Softmax, Type::Float32, 40_001),
        (LogSoftmax, Type::Bfloat16, 50_264),
        (MeanVarianceNormalization, Type::Float16, 70_000),
        (LpNormalization, Type::Float32, 36_868),
    ] {
        suite.add(format!("waiting/{operator}/{dtype}/resident"), move || {
            let input = random_array(&mut Pcg64::seed_from_u64(4), dtype, &[3, length]);
            check_resident(Case::new(operator, input, &[1]))
        });
    }
    for (operator, dtype, length) in [
        (LayerNormalization, Type::Float32, 40_001),
        (LayerNormalization, Type::Float16, 50_264),
        (RMSNormalization, Type::Float32, 36_868),
    ] {
        suite.add(format!("waiting/{operator}/{dtype}/resident_with_a_scale"), move || {
            let random = &mut Pcg64::seed_from_u64(4);
            let case = Case::new(operator, random_array(random, dtype, &[3, length]), &[1])
                .with(Slot::Scale, random_array(random, dtype, &[length]));
            check_resident(case)
        });
    }
    let operators = [Softmax, LogSoftmax, Hardmax, LayerNormalization, RMSNormalization, LpNormalization];
    for (number, operator) in operators.into_iter().enumerate() {
        for chunk_tiles in [1, 3] {
            let dtype = [Type::Float32, Type::Float16, Type::Bfloat16][(number + chunk_tiles) % 3];
            let length = [9000, 7001][number % 2];
            suite.add(format!("waiting/{operator}/{dtype}/{chunk_tiles}"), move || {
                let input = random_array(&mut Pcg64::seed_from_u64(3), dtype, &[20, length]);
                check(
                    Case::new(operator, input, &[1]),
                    &format!("lanes=64,tile_steps=4,chunk_tiles={chunk_tiles}"),
                    Choice::UsesBoard,
                )
            });
        }
    }
}
