// Parses the command line and runs one command.
#include <CLI/CLI.hpp>

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <new>

#include "command.hpp"

namespace ptsb::cli {
namespace {

void declare(CLI::App& app, const Argument& argument) {
  std::visit(
      [&]<class T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          app.add_flag(argument.names, *target, argument.help);
        } else {
          auto* option = app.add_option(argument.names, *target, argument.help);
          option->type_name(argument.value_name)->required(argument.required);
          if (argument.names.starts_with('-')) option->allow_extra_args(false);
          if constexpr (std::is_same_v<T, std::vector<std::uint32_t>>) option->delimiter(',');
          if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
        }
      },
      argument.target);
}

Status fail(Status status, const char* message) {
  std::fprintf(stderr, "ptsb: %s\n", message);
  return status;
}

Status run(int argc, char** argv) {
  CLI::App app{"Reconstructs what each thread executed from an Intel PT recording.", "ptsb"};
  app.set_version_flag("--version", "ptsb " PTSB_VERSION);
  app.require_subcommand(1);

  auto& all = commands();
  std::sort(all.begin(), all.end(),
            [](auto& a, auto& b) { return a->synopsis().name < b->synopsis().name; });
  Command* chosen = nullptr;
  for (auto& command : all) {
    const Synopsis synopsis = command->synopsis();
    auto* sub = app.add_subcommand(synopsis.name, synopsis.summary);
    sub->footer("Example:\n  " + synopsis.example);
    for (const Argument& argument : synopsis.arguments) declare(*sub, argument);
    sub->callback([&chosen, self = command.get()] { chosen = self; });
  }

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? Status::complete : Status::usage;
  }
  return chosen->run();
}

}  // namespace
}  // namespace ptsb::cli

int main(int argc, char** argv) {
  using namespace ptsb::cli;
  try {
    return static_cast<int>(run(argc, argv));
  } catch (const UsageError& error) {
    return static_cast<int>(fail(Status::usage, error.what()));
  } catch (const std::bad_alloc&) {
    return static_cast<int>(fail(Status::failed, "out of memory"));
  } catch (const std::exception& error) {
    return static_cast<int>(fail(Status::failed, error.what()));
  }
}
