// ptsb gdb and ptsb gdbserver: a recording in gdb, where it can be stepped in both directions.
#include "decoding.hpp"
#include "decoding_options.hpp"
#include "gdb_link.hpp"

namespace ptsb::cli {
namespace {

// What the two commands share.
class DebuggerCommand : public Command {
 public:
  Status run() override {
    constexpr std::uint64_t most_instructions = 100'000'000;
    report::gdb::DebuggeeOptions served{selection_.options()};
    served.instructions = instructions_.value_or(served.instructions);
    if (served.instructions == 0 || served.instructions > most_instructions)
      throw UsageError("--instructions: from 1 to " + report::grouped(most_instructions));
    check();

    const Recording recording = recording_.open();
    const Symbols symbols(recording);
    EndOptions options{served.flow, 1, full_};
    WatchedFlow watched(recording, options);
    std::vector<ThreadEnd> ends = trace_ends(recording, symbols, options);
    std::optional<report::gdb::Debuggee> debuggee;
    try {
      debuggee.emplace(recording, symbols, std::move(ends), served);
    } catch (const std::runtime_error&) {
      conclude(recording, watched.completeness, watched.code);
      throw;
    }
    conclude(recording, watched.completeness, watched.code);
    std::fputs(debuggee->opening().c_str(), stderr);

    const SignalWatch signals;
    const report::gdb::TemporaryFolder folder;
    const report::gdb::Stub stub(*debuggee,
                                 place_objects(folder, recording, debuggee->image().objects()));
    return debug(stub, folder, signals);
  }

 protected:
  Synopsis with_arguments(Synopsis synopsis) {
    recording_.declare(synopsis.arguments);
    selection_.declare(synopsis.arguments);
    synopsis.arguments.insert(
        synopsis.arguments.end(),
        {{"-n,--instructions", &instructions_,
          "How many of each thread's last instructions to serve (default: 200000)", "N"},
         {"--full", &full_, "Decode all of a large recording, to find every outer frame"}});
    return synopsis;
  }

  RecordingOptions& input() { return recording_; }

 private:
  // Before any decoding.
  virtual void check() = 0;
  virtual Status debug(const report::gdb::Stub& stub, const report::gdb::TemporaryFolder& folder,
                       const SignalWatch& signals) = 0;

  RecordingOptions recording_;
  FlowSelection selection_;
  std::optional<std::uint64_t> instructions_;
  bool full_ = false;
};

class GdbCommand : public DebuggerCommand {
 public:
  Synopsis synopsis() override {
    Synopsis synopsis = with_arguments({"gdb",
                                        "Open the end of a recording in gdb, to step backwards",
                                        "ptsb gdb crash -- -batch -ex bt",
                                        {}});
    synopsis.arguments.insert(synopsis.arguments.end(),
                              {{"--gdb", &program_, "The gdb to start (default: gdb)", "FILE"},
                               {"GDB_ARGUMENT", &arguments_, "After --, arguments for gdb"}});
    return synopsis;
  }

 private:
  // With no FILE, the parser takes gdb's first argument for it.
  void check() override {
    std::optional<std::string>& file = input().positional();
    if (file && file->size() > 1 && file->starts_with('-') && !std::filesystem::exists(*file)) {
      arguments_.insert(arguments_.begin(), *file);
      file.reset();
    }
  }

  Status debug(const report::gdb::Stub& stub, const report::gdb::TemporaryFolder& folder,
               const SignalWatch& signals) override {
    return static_cast<Status>(run_gdb(program_, arguments_, stub, folder, signals));
  }

  std::string program_ = "gdb";
  std::vector<std::string> arguments_;
};

class GdbserverCommand : public DebuggerCommand {
 public:
  Synopsis synopsis() override {
    return with_arguments({"gdbserver",
                           "Serve a recording to gdb, on standard input and output",
                           "ptsb gdbserver crash  # in gdb, after `target remote |`",
                           {}});
  }

 private:
  void check() override {
    if (input().path() == "-")
      throw UsageError("standard input carries gdb's packets, so the recording must be a file");
  }

  Status debug(const report::gdb::Stub& stub, const report::gdb::TemporaryFolder&,
               const SignalWatch& signals) override {
    say("gdb takes the stack from the trace once it replays; start with `reverse-stepi`");
    serve_gdb(stub, STDIN_FILENO, STDOUT_FILENO, signals);
    return Status::complete;
  }
};

const Registered<GdbCommand> gdb_command;
const Registered<GdbserverCommand> gdbserver_command;

}  // namespace
}  // namespace ptsb::cli
