// Formats the lines of a call trace, and leaves out those that were not asked for.
#pragma once

#include "report/calls/stack_views.hpp"
#include "report/line_buffer.hpp"
#include "sideband/lookup_cache.hpp"

namespace ptsb::report {

// How far a thread's lines have been printed.
struct Nesting {
  std::size_t depth = 0;           // of the next call, if no frame leaves before it
  std::size_t matched = SIZE_MAX;  // the depth of the outermost open call to a chosen function
};

// A thread with one of its comms.
struct NamedThread {
  Thread thread;
  Nesting* nesting;
  Padded text;  // its part of a line
};

struct CallLine {
  enum class Form : std::uint8_t {
    whole,    // the call, with its duration
    opening,  // the call is still running, so a closing follows
    closing,  // the end of a call that had an opening
    note,     // about a gap or uncertain flow
  };

  const NamedThread* thread = nullptr;
  const Function* function = nullptr;
  Moment start;
  Moment length;
  std::uint32_t left = 0;  // how many frames the thread has popped since its previous line
  Cpu cpu = no_cpu;
  Form form = Form::note;
  Frame::Kind kind = Frame::Kind::call;
  CallObserver::Exit exit = CallObserver::Exit::returned;
  bool uncertain = false;
  bool has_stack = false;  // it is to be printed with the text of its stack
};

class CallPrinter {
 public:
  CallPrinter(CallTraceOptions options, Write write);

  [[nodiscard]] const CallTraceOptions& options() const { return options_; }
  FunctionFilter& filter() { return filter_; }
  [[nodiscard]] const FunctionFilter& filter() const { return filter_; }
  [[nodiscard]] Padded thread_text(const Thread& thread) const;
  // `stack` is whole lines, or a JSON array.
  void print(const CallLine& line, std::string_view stack = {});
  void print(std::string_view note);
  void flush() { write_(lines_.take()); }

 private:
  struct Name {
    Padded text;
    bool chosen = false;
  };

  [[nodiscard]] Name describe(const Function& function);
  char* put_text_line(char* out, const CallLine& line, std::size_t level, const Name& name);
  static char* put_json_line(char* out, const CallLine& line, std::size_t level, const Name& name);

  CallTraceOptions options_;
  FunctionFilter filter_{options_.functions};
  Write write_;
  LookupCache<Name> names_;
  LineBuffer lines_;
  std::optional<Time> time_;
  Padded time_text_;
};

}  // namespace ptsb::report
