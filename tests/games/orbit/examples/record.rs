//! Plays a match natively, and prints each batch and its reports as a line of two hex strings.

use orbit::Orbit;
use xworld::abi::{Command, Event, Progress, Report, Setup};
use xworld::{Player, Seat, SeatSet, codec, module_of};

const TICKS: u32 = 2000;

fn main() {
    let mut module = module_of!(Orbit);
    let mut ask = |command: Command| {
        let batch = codec::encode(&command);
        let reports = module.run(&batch, &Progress::default()).to_vec();
        // A checkpoint lists a hash map in this process's own order.
        if !matches!(command, Command::Run { checkpoint: true, .. }) {
            println!("{} {}", hex(&batch), hex(&reports));
        }
        reports
    };

    let (room, resync) = (0, SeatSet::NONE);
    let (players, saved) =
        (vec![Player::human("a", "A"), Player::ai()], vec![Default::default(); 2]);
    let setup = Setup { seed: [9; 32], tick_rate_hz: 30, players, saved, ..Setup::default() };
    let mut events = codec::encode(&Event::Start(setup.into()));
    let (mut journal, mut halfway, mut checks) = (Vec::new(), (Vec::new(), 0), 0);
    ask(Command::Restore { room, checkpoint: &[], events: &[] });
    for tick in 0..TICKS {
        let bytes = &codec::encode(&(tick as f32 / 7.0));
        codec::append(
            &mut events,
            &(Event::Input { seat: Seat(0), opcode: 0, bytes }, Event::Tick),
        );
        let reports = ask(Command::Run { room, events: &events, resync, checkpoint: false });
        journal.append(&mut events);
        for report in codec::each(&reports) {
            match report.unwrap() {
                Report::AiMove { seat, opcode, bytes } => {
                    codec::append(&mut events, &Event::AiInput { seat, opcode, bytes });
                }
                Report::Done { checksum: Some(checksum), .. } => {
                    codec::append(&mut journal, &Event::Check(checksum));
                    checks += 1;
                }
                Report::Aborted { reason, .. } => panic!("{reason}"),
                _ => {}
            }
        }
        if tick == TICKS / 2 {
            let reports = ask(Command::Run { room, events: &[], resync, checkpoint: true });
            let checkpoint = codec::each(&reports).find_map(|report| match report {
                Ok(Report::Checkpoint(bytes)) => Some(bytes.to_vec()),
                _ => None,
            });
            halfway = (checkpoint.unwrap(), journal.len());
        }
    }
    assert!(checks > TICKS / 10, "only {checks} checksums");

    // A restore is silent exactly if it meets every recorded checksum.
    let mut restores =
        |checkpoint, events: &[u8]| ask(Command::Restore { room, checkpoint, events }).is_empty();
    assert!(restores(&[], &journal));
    assert!(restores(&halfway.0, &journal[halfway.1..]));
    codec::append(&mut journal, &Event::Check([0; 4]));
    assert!(!restores(&[], &journal));
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
