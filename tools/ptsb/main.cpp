// Parses the command line and runs one command.
#include <CLI/CLI.hpp>

#include <unistd.h>

#include <algorithm>
#include <concepts>
#include <csignal>
#include <cstdio>
#include <new>
#include <span>
#include <sstream>

#include "command.hpp"
#include "hints.hpp"
#include "manual.hpp"
#include "messages.hpp"
#include "ptxed_words.hpp"
#include "terminal.hpp"
#include "words.hpp"

namespace ptsb::cli {
namespace {

bool is_path(const Argument& argument) {
  const std::string& kind = argument.value_name.empty() ? argument.names : argument.value_name;
  return kind == "FILE" || kind == "DIR" || kind == "PATH";
}

// An empty path, as from an unset variable in a script, must not select the default.
std::string refuse_empty(const std::string& path) {
  return path.empty() ? "the path is empty" : "";
}

std::string long_name(const Argument& argument) { return split(argument.names).back(); }

template <class Text>
CLI::Option* add_option(CLI::App& app, const Argument& argument, Text& target) {
  return app.add_option(argument.names, target, argument.help);
}

// CLI11 would read a number that starts with 0 as octal.
template <std::integral Number>
CLI::Option* add_option(CLI::App& app, const Argument& argument, std::optional<Number>& target) {
  const auto take = [&target, name = long_name(argument)](const std::string& text) {
    target = parse_number<Number>(name, text);
  };
  return app.add_option_function<std::string>(argument.names, take, argument.help);
}

CLI::Option* add_option(CLI::App& app, const Argument& argument,
                        std::vector<std::uint32_t>& target) {
  const auto take = [&target, name = long_name(argument)](const CLI::results_t& lists) {
    for (const std::string& list : lists) {
      for (const std::string& item : list_items(name, list))
        target.push_back(parse_number<std::uint32_t>(name, item));
    }
    return true;
  };
  return app.add_option(argument.names, take, argument.help)->take_all();
}

CLI::Option* add_option(CLI::App& app, const Argument& argument, Argument::Each& each) {
  return app.add_option_function<std::string>(argument.names, each, argument.help)
      ->trigger_on_parse();
}

// The shell splits `--pid $(pgrep NAME)` into words, of which the parser would take one.
std::vector<std::string> with_ids_joined(std::span<char*> arguments) {
  std::vector<std::string> words;
  for (const std::string word : arguments) {
    const std::string_view option = words.size() >= 2 ? std::string_view(words.end()[-2]) : "";
    const bool is_id = (option == "--pid" || option == "--tid") && !word.empty() &&
                       word.find_first_not_of("0123456789") == word.npos &&
                       std::ranges::count(words, "--") == 0 && ::access(word.c_str(), F_OK) != 0;
    if (is_id) {
      words.back() += ',' + word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

void declare(CLI::App& app, const Argument& argument) {
  std::visit(
      [&]<class T>(T* target) {
        if constexpr (std::is_same_v<T, bool>) {
          app.add_flag(argument.names, *target, argument.help);
        } else {
          CLI::Option* option = add_option(app, argument, *target);
          option->type_name(argument.value_name)->required(argument.required);
          if (argument.names.starts_with('-')) option->allow_extra_args(false);
          if (!argument.group.empty()) option->group(argument.group);
          if (is_path(argument)) option->check(refuse_empty);
          if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
        }
      },
      argument.target);
}

// Moves the words after "--" to the argument COMMAND, if there is one. CLI11 would split "[a,b]".
void take_program(CLI::App& app, const Synopsis& synopsis, std::vector<std::string>& words) {
  const auto program = std::ranges::find(synopsis.arguments, "COMMAND", &Argument::names);
  const auto dashes = std::ranges::find(words, "--");
  if (program == synopsis.arguments.end() || words.end() - dashes < 2) return;
  CLI::App* const sub = app.get_subcommand(synopsis.name);
  sub->get_option("COMMAND")->required(false);
  sub->parse_complete_callback([target = std::get<std::vector<std::string>*>(program->target),
                                rest = std::vector(dashes + 1, words.end())] {
    target->insert(target->end(), rest.begin(), rest.end());
  });
  words.erase(dashes, words.end());
}

Status fail(Status status, const std::string& message) {
  say(message);
  return status;
}

Status print(const std::string& text) {
  Results results("-");
  results.write(text);
  results.commit();
  return Status::complete;
}

Status run(int argc, char** argv) {
  CLI::App app{std::string(purpose) + '.', "ptsb"};
  app.set_version_flag("--version", "ptsb " PTSB_VERSION_TEXT);
  bool manual = false, completion = false;
  app.add_flag("--manual", manual, "Print the man page, in roff");
  app.add_flag("--completion", completion, "Print the completion script for bash");
  app.require_subcommand(0, 1);
  app.footer("Example:\n  ptsb last perf.data\n\n`ptsb COMMAND --help` lists a command's options.");

  auto& all = commands();
  std::sort(all.begin(), all.end(),
            [](auto& a, auto& b) { return a->synopsis().name < b->synopsis().name; });
  std::vector<Synopsis> synopses;
  Command* chosen = nullptr;
  for (auto& command : all) {
    const Synopsis& synopsis = synopses.emplace_back(command->synopsis());
    auto* sub = app.add_subcommand(synopsis.name, synopsis.summary);
    sub->footer("Example:\n  " + synopsis.example);
    for (const Argument& argument : synopsis.arguments) declare(*sub, argument);
    sub->callback([&chosen, self = command.get()] { chosen = self; });
  }

  std::vector<std::string> words =
      with_ptxed_options_renamed(with_ids_joined({argv + std::min(argc, 1), argv + argc}));
  const auto refuse = [&](const std::string& message) {
    say(message);
    for (const std::string& hint : option_hints(words, synopses)) say(hint);
    return Status::usage;
  };
  if (!words.empty() && !words.front().starts_with('-') &&
      std::ranges::count(synopses, words.front(), &Synopsis::name) == 0) {
    return refuse(command_hint(words.front(), synopses));
  }
  for (const Synopsis& synopsis : synopses) {
    if (!words.empty() && words.front() == synopsis.name) take_program(app, synopsis, words);
  }
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text);
    return print(text.str());
  } catch (const CLI::ParseError& error) {
    const auto given = app.get_subcommands();
    const std::string command = given.empty() ? "" : given.front()->get_name() + ' ';
    return refuse(error.what() + ("; see `ptsb " + command + "--help`"));
  }
  if (manual) return print(man_page(synopses));
  if (completion) return print(bash_completion(synopses));
  if (chosen == nullptr) {
    std::fputs(app.help().c_str(), stderr);
    return Status::usage;
  }
  return chosen->run();
}

}  // namespace
}  // namespace ptsb::cli

int main(int argc, char** argv) {
  using namespace ptsb::cli;
  // A closed pipe ends the program quietly, even if its parent ignored SIGPIPE. Exceeding the limit
  // on file sizes gives a write error, and no signal.
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);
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
