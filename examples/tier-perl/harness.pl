# A worker: gets ready, runs one call, and waits to be killed. An op is a sub of
# the entrypoint, called as op($input, $ctx).
use strict;
use warnings;

package Tierhost;
use JSON::PP;

my $entry = shift @ARGV;
my $json = JSON::PP->new->utf8->allow_nonref;
open(my $channel, '+<&=', 3) or die "no channel: $!";
binmode $_, ':utf8' for \*STDOUT, \*STDERR;
$_->autoflush(1) for $channel, \*STDOUT, \*STDERR;

# Sends a frame, and returns the verb and the payload of the next one.
sub exchange {
    my ($verb, $text) = @_;
    print {$channel} "$verb $text\n";
    my ($answer, $payload) = split / /, <$channel> // exit(1), 2;
    return $answer, $json->decode($payload);
}

sub host_call {
    my ($name, %args) = @_;
    my ($verb, $payload) = exchange("call $name", $json->encode(\%args));
    die bless($payload, 'Tierhost::HostError') if $verb eq 'error';
    return $payload;
}

sub run {
    my ($call) = @_;
    return $call->{input} if $call->{kind} eq 'probe';
    unshift @INC, '.';
    do { package main; do "./$entry" };
    die $@ if $@;
    my $find = sub { my $name = "main::$_[0]" =~ tr/-/_/r; defined &$name ? \&$name : undef };
    return [grep { !$find->($_) } @{ $call->{input} }] if $call->{kind} eq 'exports';
    my $op = $find->($call->{op}) or die "server/$entry has no sub named $call->{op}\n";
    return scalar $op->($call->{input}, bless($call->{context}, 'Tierhost::Context'));
}

# A refusal: a hash with code, status and message.
package Tierhost::HostError {
    use overload '""' => sub { $_[0]{message} }, fallback => 1;
}

# A hash with user_id and the like.
package Tierhost::Context {
    sub records { 'Tierhost::Records' }
    sub call { Tierhost::host_call('call', name => $_[1], args => $_[2]) }
}

package Tierhost::Records {
    sub relay {
        my ($name, undef, $scope, $collection, %args) = @_;
        return Tierhost::host_call("records_$name", scope => $scope, collection => $collection, %args);
    }
    sub get    { relay('get',    @_[0 .. 2], id => $_[3]) }
    sub put    { relay('put',    @_[0 .. 2], id => $_[3], data => $_[4], options => $_[5]) }
    sub delete { relay('delete', @_[0 .. 2], id => $_[3], options => $_[4]) }
    sub query  { relay('query',  @_[0 .. 2], options => $_[3]) }
}

my (undef, $call) = exchange('ready', '{}');
my $result = eval { $json->encode(run($call)) };
exchange('result', $result) if defined $result;
exchange('error', $json->encode({ message => "$@" =~ s{ at \./(\S+) line (\d+)}{ at server/$1:$2}gr =~ s{ at \Q$0\E line \d+}{}r }));
