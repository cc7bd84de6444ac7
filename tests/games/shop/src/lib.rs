//! The player buys items at a table's prices, with taxes that only the server knows.

use xworld::prelude::*;

#[derive(Serialize, Deserialize)]
pub struct Item {
    id: Id<Item>,
    name: String,
    cost: u64,
    weight: f32,
    kind: Kind,
    tags: Vec<String>,
    upgrade: Option<Id<Item>>,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Weapon,
    Food,
}

#[derive(Serialize, Deserialize)]
pub struct Tax {
    item: Id<Item>,
    extra: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shop {
    spent: u64,
    bag: Vec<Id<Item>>,
}

impl Game for Shop {
    /// With none, the player leaves.
    type Input = Option<Id<Item>>;
    type View = Shop;
    type Event = ();
    type Timer = ();

    fn start(_: &mut Context<Self>) -> Self {
        Shop::default()
    }

    fn apply(
        &mut self,
        seat: Seat,
        input: Self::Input,
        ctx: &mut Context<Self>,
    ) -> Result<(), Refusal> {
        Shop::predict(self, seat, &input);
        match input {
            Some(item) => {
                self.spent += Tax::rows()
                    .iter()
                    .filter(|tax| tax.item == item)
                    .map(|tax| tax.extra)
                    .sum::<u64>()
            }
            None => ctx.end(Outcome::draw().with_details(&self.spent)),
        }
        Ok(())
    }

    fn predict(shop: &mut Shop, _: Seat, input: &Self::Input) {
        shop.spent += input.map_or(0, |item| item.cost);
        shop.bag.extend(input);
    }

    fn view(&self, _: &Viewer) -> Shop {
        self.clone()
    }
}

xworld::export!(Shop, tables = [items: Item], server_tables = [taxes: Tax]);

#[cfg(test)]
mod tests {
    use xworld::testing::Playtest;

    #[test]
    fn a_playtest_makes_up_inputs_with_real_ids() {
        let summary = Playtest::without_bot::<super::Shop>(1).run(0..100).unwrap();
        assert!(summary.inputs_accepted > summary.matches + 50, "{summary:?}");
    }
}
