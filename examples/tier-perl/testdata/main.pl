# The ops that package tiertest asks for.
use strict;
use warnings;
use Cwd ();
use POSIX ();
use Socket;

sub echo    { $_[0] }
sub nothing { return }
sub context { [ @{ $_[1] }{qw(user_id trigger)} ] }
sub get     { eval { $_[1]->records->get('global', 'notes', $_[0]) } // [ @{$@}{qw(code status message)} ] }
sub print   { print "$_[0]\n"; print STDERR "on stderr\n"; return }
sub spin    { print "spinning\n"; 1 while 1 }
sub flood   { print 'flood ' x 100, "\n" while 1 }
sub throw   { die $_[0] }
sub exit    { CORE::exit 3 }
sub hog     { my @kept; push @kept, 'x' x 1e6 while 1 }
sub not_json { sub { } }
sub garbage { POSIX::write(3, $_[0], length $_[0]); return }
sub linger  { eval 'END { sleep 3600 }'; 'done' }
sub env     { +{ (map { utf8::decode(my $text = $_); $text } %ENV), cwd => Cwd::getcwd() } }

sub slurp { open(my $file, '<', $_[0]) or return; scalar <$file> }
sub spew  { open(my $file, '>', $_[0]) or return; print {$file} 'changed' }

sub fresh {
    our $calls;
    my $seen = [ ++$calls, -e 'left' ? \1 : \0, slurp('data.txt'), rand ];
    spew($_) for 'left', 'data.txt';
    return $seen;
}

my %actions = (
    read    => \&slurp,
    write   => \&spew,
    chmod   => sub { chmod 0777, $_[0] },
    list    => sub { opendir my $dir, $_[0] },
    link    => sub { link $_[0], 'here' },
    spawn   => sub { system($_[0], '--version') != -1 },
    signal  => sub { kill 'TERM', $_[0] },
    connect => sub { my $to; socket($to, PF_INET, SOCK_STREAM, 0) && connect($to, pack_sockaddr_in($_[0], INADDR_LOOPBACK)) },
);

sub attempt {
    return 'done' if $actions{ $_[0]{action} }->($_[0]{target});
    return $!{EACCES} || $!{EPERM} || $!{EXDEV} ? 'denied' : die $!;
}
