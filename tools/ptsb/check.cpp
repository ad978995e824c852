// ptsb check: whether a recording can be decoded here, and what to do if not.
#include "report/summary/check.hpp"

#include "decoding.hpp"
#include "decoding_options.hpp"

namespace ptsb::cli {
namespace {

class CheckCommand : public Command {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis{"check",
                      "Say whether a recording can be decoded here, and what to do if not",
                      "ptsb check perf.data --sysroot /mnt/target",
                      {{"--json", &json_, "Print one JSON object"}}};
    recording_.declare(synopsis.arguments);
    return synopsis;
  }

  Status run() override {
    const Recording recording = recording_.open();
    Decoding decoding(recording, {});
    decoding.for_each([](const Item&) {});
    const report::Checkup checkup = report::check(recording, decoding.flow());
    Results results("-");
    results.write(json_ ? report::check_json(checkup) : report::check_text(checkup));
    results.commit();
    std::fputs(report::unverified_summary(checkup.code).c_str(), stderr);
    return status_of(decoding.flow().completeness());
  }

 private:
  RecordingOptions recording_;
  bool json_ = false;
};

const Registered<CheckCommand> check_command;

}  // namespace
}  // namespace ptsb::cli
