//! What one law must keep of the law before it.

use crate::{Law, Sealed};
use foldhash::HashMap;
use pawl_abi::DomainId;

impl Law {
    /// Checks that putting this law in force after `earlier` gives nothing back: no capacity, no term, no closing.
    /// Laws between the two may never have run. The same law follows itself.
    pub fn may_follow(&self, earlier: &Law) -> Result<(), String> {
        if self.digest() == earlier.digest() {
            return Ok(());
        }
        if self.deployment != earlier.deployment {
            return Err("it belongs to another deployment".into());
        }
        if self.serial <= earlier.serial {
            return Err(format!("it is law {}, and law {} has already been in force", self.serial, earlier.serial));
        }
        keeps_accounts(self, earlier)?;
        keeps_closings(self, earlier)?;
        match earlier.domain_ids.iter().find(|&(name, id)| self.domain_ids.get(name) != Some(id)) {
            Some((name, _)) => Err(format!("it gives the domain {name} another id")),
            None => Ok(()),
        }
    }
}

fn keeps_accounts(law: &Sealed, earlier: &Sealed) -> Result<(), String> {
    for (old, number) in earlier.accounts.iter().zip(0..) {
        let name = &old.name;
        let Some(new) = law.account(number).filter(|new| new.name == *name) else {
            return Err(format!("it forgets the account of {name}"));
        };
        let reopens_in_a_new_term = old.term < new.reopened && new.reopened <= new.term;
        if new.term < old.term || (new.reopened != old.reopened && !reopens_in_a_new_term) {
            return Err(format!("it takes {name} back to an earlier term, or lifts its closings within a term"));
        }
        let actions_rise = new.actions.unwrap_or(u64::MAX) > old.actions.unwrap_or(u64::MAX);
        if new.term == old.term && (new.capacity > old.capacity || actions_rise) {
            return Err(format!("it raises the capacity of {name} within a term"));
        }
    }
    Ok(())
}

fn keeps_closings(law: &Sealed, earlier: &Sealed) -> Result<(), String> {
    let kept: HashMap<_, _> = law.closings.iter().map(|closing| ((closing.by, closing.closes), closing)).collect();
    for old in &earlier.closings {
        if !kept.get(&(old.by, old.closes)).is_some_and(|new| new.binds(old.until.unwrap_or(earlier.serial))) {
            return Err(format!("it forgets that {} closes {}", DomainId(old.by), DomainId(old.closes)));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::{Law, Sealed, testing};

    const SOURCE: &str = "[agent.a]\ncapacity = 9\nactions = 5\n\
        [domain.x]\nkind = 'frame'\ncloses = ['y']\n[domain.y]\nkind = 'frame'\n";

    #[test]
    fn the_last_term_and_the_last_serial_do_not_wrap() {
        let forge = |serial, reopened| {
            let mut law = Sealed::clone(&testing::law(SOURCE));
            (law.serial, law.accounts[0].term, law.accounts[0].reopened) = (serial, u32::MAX, reopened);
            Law::decode(law.encode().unwrap()).unwrap()
        };
        assert!(forge(2, 2).may_follow(&forge(1, 1)).unwrap_err().contains("lifts its closings"));
        let renewal = crate::Renewal { agent: "a".into(), reopen: false };
        assert!(testing::amend(&forge(1, 1), SOURCE, &[renewal]).unwrap_err().message.contains("last term"));
        assert!(testing::amend(&forge(u32::MAX, 1), SOURCE, &[]).unwrap_err().message.contains("last law"));
    }

    #[test]
    fn a_law_that_gives_anything_back_may_not_follow() {
        let first = testing::law(SOURCE);
        let second = testing::amend(&first, SOURCE, &[]).unwrap();
        assert_eq!(second.may_follow(&first), Ok(()));
        assert_eq!(first.may_follow(&first), Ok(()));
        type Forge = fn(&mut Sealed);
        let forgeries: [(Forge, &str); 10] = [
            (|law| law.deployment = [9; 32], "another deployment"),
            (|law| (law.serial, law.source) = (1, String::new()), "already been in force"),
            (|law| law.accounts[0].name = "b".into(), "forgets the account"),
            (|law| law.accounts[0].term = 0, "earlier term"),
            (|law| law.accounts[0].reopened = 2, "lifts its closings"),
            (|law| law.accounts[0].capacity = 10, "raises the capacity"),
            (|law| law.accounts[0].actions = None, "raises the capacity"),
            (|law| law.closings.clear(), "forgets that"),
            (|law| law.closings[0].until = Some(0), "forgets that"),
            (|law| law.domain_ids.clear(), "another id"),
        ];
        for (forge, expected) in forgeries {
            let mut forged = Sealed::clone(&second);
            forge(&mut forged);
            let error = Law::decode(forged.encode().unwrap()).unwrap().may_follow(&first).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
