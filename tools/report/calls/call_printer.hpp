// Words the lines of a call trace, and leaves out those that were not asked for.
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

// A thread under one name.
struct Caller {
  Thread thread;
  Nesting* nesting;
  Padded text;  // its part of a line
};

struct CallLine {
  enum class Form : std::uint8_t {
    whole,
    opening,  // the call is still running, so a closing follows
    closing,
    note,  // about a gap or uncertain flow
  };

  const Caller* caller = nullptr;
  const Function* function = nullptr;
  Moment start;
  Moment length;
  std::uint32_t left = 0;  // the thread's frames that left since its line before
  Cpu cpu = no_cpu;
  Form form = Form::note;
  Frame::Kind kind = Frame::Kind::call;
  CallObserver::Exit exit = CallObserver::Exit::returned;
  bool uncertain = false;
};

class CallPrinter {
 public:
  CallPrinter(CallTraceOptions options, Write write);

  [[nodiscard]] const CallTraceOptions& options() const { return options_; }
  // Those of the options' functions that no line has been about.
  [[nodiscard]] const std::vector<std::string>& unmatched() const { return unmatched_; }
  [[nodiscard]] Padded caller_text(const Thread& thread) const;
  void print(const CallLine& line);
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
  std::vector<std::string> unmatched_ = options_.functions;
  Write write_;
  LookupCache<Name> names_;
  LineBuffer lines_;
  std::optional<Time> time_;
  Padded time_text_;
};

}  // namespace ptsb::report
