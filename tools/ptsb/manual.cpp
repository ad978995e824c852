#include "manual.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "words.hpp"

namespace ptsb::cli {
namespace {

bool is_option(const Argument& argument) { return argument.names.starts_with('-'); }

std::string joined(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) text.append(text.empty() ? "" : separator).append(word);
  return text;
}

std::string roff(std::string_view text) {
  std::string out = "\\&";
  for (const char letter : text) {
    switch (letter) {
      case '\\':
        out += "\\e";
        break;
      case '-':
        out += "\\-";
        break;
      case '\'':
        out += "\\(aq";
        break;
      case '~':
        out += "\\(ti";
        break;
      case '\n':
        out += "\n\\&";
        break;
      default:
        out += letter;
    }
  }
  return out;
}

std::string man_entry(const Argument& argument) {
  const std::string value =
      argument.choices.empty() ? argument.value_name : joined(argument.choices, "|");
  return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}.\n", roff(joined(split(argument.names), ", ")),
                     roff(is_option(argument) ? value : ""), roff(argument.help));
}

// Many commands share the options of a group, so each is described once.
std::string man_groups(std::span<const Synopsis> commands) {
  std::map<std::string, std::string> groups;
  std::set<std::string> described;
  for (const Synopsis& command : commands) {
    for (const Argument& argument : command.arguments) {
      if (argument.group.empty() || !described.insert(argument.names).second) continue;
      groups[argument.group] += man_entry(argument);
    }
  }
  std::string text;
  for (const auto& [group, entries] : groups) text += ".SS " + roff(group) + '\n' + entries;
  return text;
}

std::string man_section(const Synopsis& command) {
  std::string usage = "ptsb " + command.name + " [OPTIONS]";
  std::string entries;
  std::map<std::string, std::vector<std::string>> groups;
  for (const Argument& argument : command.arguments) {
    if (!is_option(argument))
      usage += argument.required ? ' ' + argument.names : " [" + argument.names + ']';
    if (argument.group.empty()) {
      entries += man_entry(argument);
    } else {
      groups[argument.group].push_back(argument.names);
    }
  }
  for (const auto& [group, names] : groups) {
    entries +=
        fmt::format(".TP\n{} (see SHARED OPTIONS)\n{}.\n", roff(group), roff(joined(names, ", ")));
  }
  return fmt::format(".SS {}\n{}.\n{}.PP\nExample:\n.RS\n.EX\n{}\n.EE\n.RE\n", roff(usage),
                     roff(command.summary), entries, roff(command.example));
}

// The shell's own completion of file names is the default.
std::string completion_case(const Synopsis& command) {
  std::vector<std::string> options{"--help"};
  std::string values;
  for (const Argument& argument : command.arguments) {
    if (!is_option(argument)) continue;
    const std::vector<std::string> names = split(argument.names);
    options.insert(options.end(), names.begin(), names.end());
    if (argument.choices.empty()) continue;
    values += fmt::format("        {}) values='{}' ;;\n", joined(names, "|"),
                          joined(argument.choices, " "));
  }
  return fmt::format("    {})\n      options='{}'\n      case $previous in\n{}      esac ;;\n",
                     command.name, joined(options, " "), values);
}

}  // namespace

std::string man_page(std::span<const Synopsis> commands) {
  std::string sections;
  for (const Synopsis& command : commands) sections += man_section(command);
  return fmt::format(R"(.TH PTSB 1 "" "ptsb {}" "User Commands"
.ad l
.SH NAME
ptsb \- {}
.SH SYNOPSIS
.B ptsb
.I COMMAND
.RI [ OPTIONS ]
.RI [ FILE ]
.SH DESCRIPTION
An Intel PT trace says which way branches went. ptsb joins it with the sideband that perf records,
and gives each thread's instructions and calls.
.PP
Results go to standard output, and messages to standard error. In a listing, a line that starts
with # is a gap, or opens or closes uncertain flow. Colour and progress appear only on a terminal.
.SH COMMANDS
{}.SH SHARED OPTIONS
{}.SH EXIT STATUS
.TP
0
Done, and nothing is missing. The edges of snapshots count as nothing missing.
.TP
1
The job could not be done.
.TP
2
Wrong usage.
.TP
3
Done as far as possible, but input was damaged or lost, code was missing, or flow is uncertain.
.PP
ptsb record ends as its program did, or with 125 if it could not record, 126 if the program could not
be run, and 127 if that was not found.
.SH ENVIRONMENT
.TP
NO_COLOR
If not empty, turns colour off.
.TP
TMPDIR
Holds recordings from standard input, and decompressed ones, while they are read.
.SH SEE ALSO
.BR perf\-intel\-pt (1),
.BR perf\-record (1)
)",
                     PTSB_VERSION_TEXT, purpose, sections, man_groups(commands));
}

std::string bash_completion(std::span<const Synopsis> commands) {
  std::string names, cases;
  for (const Synopsis& command : commands) {
    names += ' ' + command.name;
    cases += completion_case(command);
  }
  return fmt::format(R"(_ptsb() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD-1]}}
  local options='--help --version --manual --completion' values=
  case ${{COMP_WORDS[1]}} in
{}  esac
  ((COMP_CWORD == 1)) && values='{}'
  [[ $word == -* ]] && values=$options
  mapfile -t COMPREPLY < <(compgen -W "$values" -- "$word")
}}
complete -o default -F _ptsb ptsb
)",
                     cases, names.substr(1));
}

}  // namespace ptsb::cli
