#include "model/processes.hpp"

#include <boost/test/unit_test.hpp>

namespace ptsb::model {
namespace {

constexpr Task leader{Pid{7}, Tid{7}};
constexpr Task sibling{Pid{7}, Tid{8}};
constexpr Task child{Pid{9}, Tid{9}};

// Process 7 runs "sh".
struct Shell {
  Shell() { execs(leader, "sh"); }

  void maps(Task task, const std::string& name) {
    processes.apply(
        Mapped{task, std::make_shared<Origin>(
                         Origin{.begin = Address{0x1000}, .end = Address{0x2000}, .name = name})});
  }
  void execs(Task task, const std::string& name) {
    processes.apply(Named{task, name, true});
    maps(task, name);
  }
  std::string file_of(Task task) {
    const Mapping* mapping = processes.process(task.pid)->space.find(Address{0x1000});
    return mapping != nullptr ? mapping->origin->name : "";
  }

  Processes processes;
};

}  // namespace

BOOST_FIXTURE_TEST_SUITE(processes_and_threads, Shell)

BOOST_AUTO_TEST_CASE(a_thread_shares_the_memory_and_a_child_copies_it) {
  BOOST_TEST(!processes.apply(Forked{sibling, leader}));
  BOOST_TEST(processes.apply(Forked{child, sibling}));
  maps(sibling, "lib");
  BOOST_TEST(file_of(leader) == "lib");
  BOOST_TEST(file_of(child) == "sh");
  BOOST_TEST(processes.thread(child).comm == "sh");
}

BOOST_AUTO_TEST_CASE(a_fork_that_perf_made_up_copies_nothing) {
  BOOST_TEST(!processes.apply(Forked{child, leader, false}));
  BOOST_TEST(file_of(child) == "");
}

BOOST_AUTO_TEST_CASE(only_an_exec_drops_the_mappings) {
  processes.apply(Named{leader, "renamed"});
  BOOST_TEST(file_of(leader) == "sh");
  processes.apply(Named{leader, "ed", true});
  BOOST_TEST(file_of(leader) == "");
  BOOST_TEST(processes.thread(leader).comm == "ed");
}

BOOST_AUTO_TEST_CASE(a_process_ends_with_its_last_thread) {
  processes.apply(Forked{sibling, leader});
  BOOST_TEST(!processes.apply(Exited{leader}));
  BOOST_TEST(!processes.apply(Exited{leader}));
  BOOST_TEST(processes.apply(Exited{sibling}));
  BOOST_TEST(file_of(leader) == "sh");
}

BOOST_AUTO_TEST_CASE(a_thread_that_execs_takes_the_leaders_id) {
  processes.apply(Forked{sibling, leader});
  const std::uint32_t old_leader = processes.thread(leader).serial;
  processes.apply(Exited{leader});
  execs(leader, "ed");
  BOOST_TEST(processes.find(sibling.tid) == nullptr);
  BOOST_TEST(processes.thread(leader).serial != old_leader);
  BOOST_TEST(processes.apply(Exited{leader}));
}

BOOST_AUTO_TEST_CASE(a_task_lives_on_after_the_exit_of_a_setuid_exec) {
  const std::uint32_t serial = processes.thread(leader).serial;
  processes.apply(Exited{leader});
  execs(leader, "su");
  BOOST_TEST(processes.thread(leader).serial == serial);
  BOOST_TEST(!processes.thread(leader).exited);
}

BOOST_AUTO_TEST_CASE(an_id_that_is_used_again_keeps_nothing) {
  processes.apply(Forked{child, leader});
  execs(child, "ed");
  const std::uint32_t serial = processes.thread(child).serial;
  processes.apply(Forked{child, leader});
  BOOST_TEST(file_of(child) == "sh");
  BOOST_TEST(processes.thread(child).serial != serial);
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace ptsb::model
