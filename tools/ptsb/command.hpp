// What a command declares. The parser, the help, the man page and the completion are made from it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

namespace ptsb::cli {

enum class Status { complete = 0, failed = 1, usage = 2, incomplete = 3 };

// Thrown by a command for arguments that parse but make no sense; ends in Status::usage.
// Any other exception ends in Status::failed, with its text as the message.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Argument {
  // Is called with each value, in the order of the command line.
  using Each = std::function<void(const std::string&)>;
  // A bool is a flag. A list of numbers is separated by commas; a list of strings is repeated.
  using Target = std::variant<bool*, std::string*, std::optional<std::string>*,
                              std::optional<std::uint64_t>*, std::optional<std::int64_t>*,
                              std::vector<std::uint32_t>*, std::vector<std::string>*, Each*>;

  std::string names;  // "-o,--output"; with no dash, a positional argument
  Target target;
  std::string help;
  std::string value_name{};            // "N"; or "FILE", "DIR" or "PATH", which cannot be empty
  std::vector<std::string> choices{};  // the only values allowed, if any are given
  bool required = false;
  std::string group{};  // its heading in the help, if it has one of its own
};

struct Synopsis {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Argument> arguments;
};

class Command {
 public:
  virtual ~Command() = default;
  // The arguments' targets point into this command, and are filled before run().
  virtual Synopsis synopsis() = 0;
  virtual Status run() = 0;
};

inline std::vector<std::unique_ptr<Command>>& commands() {
  static std::vector<std::unique_ptr<Command>> all;
  return all;
}

// One of these in a command's file adds it to the program.
template <class C>
struct Registered {
  Registered() { commands().push_back(std::make_unique<C>()); }
};

}  // namespace ptsb::cli
